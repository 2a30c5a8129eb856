/* KFD events. Any one of them wakes every waiter, and the runtime then checks its signals. */
#pragma once

#include <linux/kfd_ioctl.h>

int event_create(struct kfd_ioctl_create_event_args *args);
int event_wait(struct kfd_ioctl_wait_events_args *args);
void event_interrupt(void);
