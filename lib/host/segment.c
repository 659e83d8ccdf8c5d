// SPDX-License-Identifier: MIT
/* Makes and maps memfds, with the checks that keep a signal from ever coming of them. */
#include "host/segment.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/fd.h"
#include "util/log.h"

int kc_segment_grow(int fd, size_t len)
{
	struct rlimit limit;

	/* Past this limit the kernel sends SIGXFSZ, even for a memfd. */
	if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && len > limit.rlim_cur)
		return kc_fail(-EFBIG,
			       "shared memory of %zu bytes is over RLIMIT_FSIZE; raise `ulimit -f`",
			       len);
	return ftruncate(fd, (off_t)len) ? kc_fail_errno("size shared memory") : 0;
}

int kc_segment_create(const char *name, size_t len)
{
	int fd, err;

	kc_fd_begin();
	fd = kc_fd_end(memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING));
	if (fd < 0)
		return kc_fail_errno("create shared memory");
	err = kc_segment_grow(fd, len);
	if (!err && fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL))
		err = kc_fail_errno("seal shared memory");
	if (err) {
		kc_fd_close(fd);
		return err;
	}
	return fd;
}

/* The module refuses to map past a segment's end; a memfd would raise SIGBUS later. */
static bool is_short(int fd, size_t len)
{
	struct stat st;

	return fcntl(fd, F_GET_SEALS) >= 0 && (fstat(fd, &st) || (size_t)st.st_size < len);
}

int kc_segment_map(int fd, size_t len, void **ptr)
{
	void *map;

	if (is_short(fd, len))
		return kc_fail(-EPROTO, "a peer's shared memory is shorter than %zu bytes", len);
	map = mmap(NULL, len, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (map == MAP_FAILED)
		return kc_fail_errno("map shared memory");
	madvise(map, len, MADV_DONTFORK);
	*ptr = map;
	return 0;
}

void kc_segment_unmap(void *ptr, size_t len)
{
	if (ptr)
		munmap(ptr, len);
}
