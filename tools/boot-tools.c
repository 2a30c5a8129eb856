/* SPDX-License-Identifier: MIT */
#include "boot-tools.h"

#include "cli.h"
#include "shell.h"

static bool is_installed(const char *program)
{
	CLEANUP(freep) char *path = shell_find_as_root(program);

	return path;
}

char *boot_initramfs_command(void)
{
	if (is_installed("update-initramfs"))
		return cli_format("update-initramfs -u -k all");
	if (is_installed("dracut"))
		return cli_format("dracut --force --regenerate-all");
	return is_installed("mkinitcpio") ? cli_format("mkinitcpio -P") : NULL;
}

char *boot_grub_command(void)
{
	const char *grub = is_installed("grub2-mkconfig") ? "grub2" : "grub";

	if (is_installed("update-grub"))
		return cli_format("sudo update-grub");
	return cli_format("sudo %s-mkconfig -o /boot/%s/grub.cfg", grub, grub);
}

void boot_word_removal(struct list *commands, const char *command_line_word)
{
	CLEANUP(freep) char *word = shell_quote(command_line_word);

	if (is_installed("grubby")) {
		list_add(commands,
			 cli_format("sudo grubby --update-kernel=ALL --remove-args=%s", word));
	} else if (is_installed("kernelstub")) {
		list_add(commands, cli_format("sudo kernelstub --delete-options %s", word));
	} else if (!access(GRUB_DEFAULTS, F_OK)) {
		list_add(commands, cli_format("sudoedit " GRUB_DEFAULTS));
		list_add(commands, boot_grub_command());
	}
}

void boot_entry_removal(struct list *commands, const struct boot_entry *entry)
{
	CLEANUP(freep) char *rebuild = boot_initramfs_command();
	CLEANUP(freep) char *text = NULL;

	if (!entry->file) {
		text = cli_format("%s.%s%s%s", entry->module, entry->name, *entry->value ? "=" : "",
				  entry->value);
		boot_word_removal(commands, text);
		return;
	}
	text = shell_quote(entry->file);
	list_add(commands, cli_format("sudoedit %s", text));
	if (rebuild)
		list_add(commands, cli_format("sudo %s", rebuild));
}
