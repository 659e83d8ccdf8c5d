// SPDX-License-Identifier: MIT
/*
 * Rewrites the addresses that the loader has filled in for the library's imports. So it is the
 * real shared library that is tested, only its own calls fail, and none can be overlooked.
 */
#include <dlfcn.h>
#include <err.h>
#include <link.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "inject.h"

static struct dl_phdr_info library;

static const Elf64_Phdr *segment(const struct dl_phdr_info *object, Elf64_Word type)
{
	for (size_t i = 0; i < object->dlpi_phnum; i++)
		if (object->dlpi_phdr[i].p_type == type)
			return &object->dlpi_phdr[i];
	errx(2, "%s has no segment of type %u", object->dlpi_name, type);
}

/* The loader has made the addresses among these absolute. */
static uint64_t dynamic(const struct dl_phdr_info *object, Elf64_Sxword tag)
{
	const Elf64_Dyn *entry = (void *)(object->dlpi_addr + segment(object, PT_DYNAMIC)->p_vaddr);

	while (entry->d_tag != DT_NULL && entry->d_tag != tag)
		entry++;
	return entry->d_un.d_val;
}

/* _FORTIFY_SOURCE calls __read_chk() for read(). */
static void unfortify(const char *symbol, char name[64])
{
	size_t len = strlen(symbol);
	bool fortified = len > 6 && !strncmp(symbol, "__", 2) && !strcmp(symbol + len - 4, "_chk");

	snprintf(name, 64, "%.*s", (int)(fortified ? len - 6 : len),
		 fortified ? symbol + 2 : symbol);
}

static bool divert(const struct dl_phdr_info *object, const char *symbol, void **slot)
{
	uintptr_t page = (uintptr_t)slot & -(uintptr_t)getpagesize();
	char name[64];
	void *wrapper;

	unfortify(symbol, name);
	wrapper = wrapper_for(name, symbol);
	if (wrapper && mprotect((void *)page, 1, PROT_READ | PROT_WRITE))
		err(2, "mprotect");
	if (wrapper)
		*slot = wrapper;
	else if (!cannot_fail(name))
		printf("%s imports %s: add it to tests/inject/calls.c, or to those in faults.c that cannot fail\n",
		       basename(object->dlpi_name), symbol);
	return wrapper || cannot_fail(name);
}

static int divert_table(const struct dl_phdr_info *object, Elf64_Sxword table, Elf64_Sxword size)
{
	const Elf64_Rela *entries = (void *)dynamic(object, table);
	const Elf64_Sym *symbols = (void *)dynamic(object, DT_SYMTAB);
	const char *names = (void *)dynamic(object, DT_STRTAB);
	int unknown = 0;

	for (size_t i = 0; i < dynamic(object, size) / sizeof(*entries); i++) {
		const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(entries[i].r_info)];

		if (symbol->st_name && symbol->st_shndx == SHN_UNDEF)
			unknown += !divert(object, names + symbol->st_name,
					   (void **)(object->dlpi_addr + entries[i].r_offset));
	}
	return unknown;
}

static int divert_object(struct dl_phdr_info *object, size_t size, void *unknown)
{
	const char *name = basename(object->dlpi_name);

	if (strstr(name, "libkcomm.so"))
		library = *object;
	else if (!is_among("kcomm-*.so libkcomm-fi.so ", name))
		return 0;
	*(int *)unknown += divert_table(object, DT_RELA, DT_RELASZ) +
			   divert_table(object, DT_JMPREL, DT_PLTRELSZ);
	return 0;
}

/* Loaded here, it is at the same address in every rank. */
static void load(const char *prefix, const char *name)
{
	char path[PATH_MAX];
	Dl_info info;

	dladdr(kcomm_version(), &info);
	snprintf(path, sizeof(path), "%.*s%s%s.so",
		 (int)(basename(info.dli_fname) - info.dli_fname), info.dli_fname, prefix, name);
	if (!dlopen(path, RTLD_NOW | RTLD_GLOBAL))
		errx(2, "%s", dlerror());
}

int imports_divert(void)
{
	int unknown = 0;

	load("kcomm-", "tcp");
	if (strcmp(trial->transport, "shm") != 0)
		load("kcomm-", trial->transport);
	if (subject.object)
		load("", subject.object);
	dl_iterate_phdr(divert_object, &unknown);
	return unknown;
}

const char *place_name(const void *place)
{
	static char text[128];
	Dl_info info;

	dladdr(place, &info);
	snprintf(text, sizeof(text), "%s+%#tx", basename(info.dli_fname),
		 (const char *)place - 1 - (const char *)info.dli_fbase);
	return text;
}

/* Among the variables that start as zeros, and in the gaps between them. */
__attribute__((no_sanitize("address"))) bool library_points_to(const void *block)
{
	for (size_t i = 0; i < library.dlpi_phnum; i++) {
		const Elf64_Phdr *part = &library.dlpi_phdr[i];
		const void **words = (void *)(library.dlpi_addr + (part->p_vaddr & -8));

		if (part->p_type != PT_LOAD)
			continue;
		for (size_t at = part->p_filesz / 8; at < part->p_memsz / 8; at++)
			if (words[at] == block)
				return true;
	}
	return false;
}
