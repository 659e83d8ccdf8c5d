// SPDX-License-Identifier: MIT
/*
 * Stands in for libcuda.so.1 where there is no GPU. It shows that the plug-in's logic holds against
 * this reading of the driver's manual, and nothing about a real driver.
 *
 * An allocation is a memfd, mapped once for the copies and once, with no access, as its address.
 * A stream's work is done only when it is asked after.
 */
#include <assert.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../../lib/device/cuda_driver.h"

#define ALLOCATIONS 512
#define INVALID_VALUE 1
#define INVALID_CONTEXT 201

#define DECLARE(name, suffix, ...) int name##suffix(__VA_ARGS__);
KC_CUDA_CALLS(DECLARE)

int cuInit(unsigned flags);
int cuDevicePrimaryCtxRetain(void **context, int device);
int cuCtxSetCurrent(void *context);
int cuMemAlloc_v2(uintptr_t *base, size_t len);
int cuMemFree_v2(uintptr_t base);
int cuMemAllocHost_v2(void **host, size_t len);
int cuMemcpy(uintptr_t to, uintptr_t from, size_t len);
int cuStreamWaitValue32_v2(void *stream, uintptr_t flag, uint32_t value, unsigned flags);

static struct allocation {
	uintptr_t base;
	size_t len;
	char *bytes;
	int fd;
	uint64_t id;
} allocations[ALLOCATIONS];

struct ipc {
	pid_t pid;
	int fd;
	size_t len;
};

struct stream {
	struct kc_cuda_copy *copies;
	size_t count, done;
	const uint32_t *flag;
};

struct event {
	struct stream *stream;
	size_t count;
	bool asked;
};

static __thread void *contexts[4];
static __thread int depth;

/* ---- Contexts ---- */

int cuInit(unsigned flags)
{
	return 0;
}

int cuGetErrorName(int result, const char **name)
{
	*name = result == INVALID_VALUE ? "CUDA_ERROR_INVALID_VALUE" : "CUDA_ERROR_INVALID_CONTEXT";
	return 0;
}

int cuDevicePrimaryCtxRetain(void **context, int device)
{
	*context = allocations;
	return 0;
}

int cuCtxSetCurrent(void *context)
{
	contexts[depth] = context;
	return 0;
}

int cuCtxGetCurrent(void **context)
{
	*context = contexts[depth];
	return 0;
}

int cuCtxPushCurrent_v2(void *context)
{
	assert(depth < 3);
	contexts[++depth] = context;
	return 0;
}

int cuCtxPopCurrent_v2(void **context)
{
	assert(depth > 0);
	*context = contexts[depth--];
	return 0;
}

/* ---- Memory ---- */

static struct allocation *find(uintptr_t address)
{
	for (size_t i = 0; i < ALLOCATIONS; i++)
		if (address - allocations[i].base < allocations[i].len)
			return &allocations[i];
	return NULL;
}

static int map(uintptr_t *base, int fd, size_t len)
{
	static uint64_t ids;
	struct allocation *free_one = allocations;

	if (fd < 0)
		return INVALID_VALUE;
	while (free_one->len)
		assert(++free_one < allocations + ALLOCATIONS);
	*base = (uintptr_t)mmap(NULL, len, PROT_NONE, MAP_SHARED, fd, 0);
	*free_one = (struct allocation){ *base, len,
					 mmap(NULL, len, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0),
					 fd, ++ids };
	return 0;
}

int cuMemAlloc_v2(uintptr_t *base, size_t len)
{
	int fd = memfd_create("device", MFD_CLOEXEC);

	return ftruncate(fd, (off_t)len) ? INVALID_VALUE : map(base, fd, len);
}

int cuMemFree_v2(uintptr_t base)
{
	struct allocation *allocation = find(base);

	assert(allocation && allocation->base == base);
	munmap((void *)base, allocation->len);
	munmap(allocation->bytes, allocation->len);
	close(allocation->fd);
	allocation->len = 0;
	return 0;
}

int cuMemAllocHost_v2(void **host, size_t len)
{
	*host = mmap(NULL, len, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	return 0;
}

int cuMemHostRegister_v2(void *host, size_t len, unsigned flags)
{
	return contexts[depth] ? 0 : INVALID_CONTEXT;
}

int cuMemHostUnregister(void *host)
{
	return 0;
}

int cuMemGetAddressRange_v2(uintptr_t *base, size_t *len, uintptr_t address)
{
	const struct allocation *allocation = find(address);

	if (!allocation)
		return INVALID_VALUE;
	*base = allocation->base;
	*len = allocation->len;
	return 0;
}

int cuPointerGetAttribute(void *value, int attribute, uintptr_t address)
{
	assert(attribute == KC_CUDA_BUFFER_ID);
	*(uint64_t *)value = find(address)->id;
	return 0;
}

int cuIpcGetMemHandle(struct kc_cuda_ipc *handle, uintptr_t base)
{
	struct ipc ipc = { getpid(), find(base)->fd, find(base)->len };

	memcpy(handle, &ipc, sizeof(ipc));
	return 0;
}

int cuIpcOpenMemHandle_v2(uintptr_t *base, struct kc_cuda_ipc handle, unsigned flags)
{
	struct ipc ipc;
	char path[64];

	memcpy(&ipc, &handle, sizeof(ipc));
	if (ipc.pid == getpid() || getenv("FAKE_CUDA_NO_IPC"))
		return INVALID_CONTEXT;
	snprintf(path, sizeof(path), "/proc/%d/fd/%d", ipc.pid, ipc.fd);
	return map(base, open(path, O_RDWR | O_CLOEXEC), ipc.len);
}

int cuIpcCloseMemHandle(uintptr_t base)
{
	return cuMemFree_v2(base);
}

/* ---- Copies ---- */

/* Where a row's bytes really are, or NULL if they leave their allocation. */
static char *row_of(const struct kc_cuda_copy *copy, const struct kc_cuda_side *side, size_t row)
{
	size_t offset = (row / copy->height * side->height + row % copy->height) * side->pitch;
	const struct allocation *allocation = find(side->device);

	if (side->memory == KC_CUDA_HOST)
		return (char *)side->host + offset;
	offset += allocation ? side->device - allocation->base : 0;
	return allocation && offset + copy->width <= allocation->len ? allocation->bytes + offset :
								       NULL;
}

static void carry_out(const struct kc_cuda_copy *copy)
{
	for (size_t row = 0; row < copy->height * copy->depth; row++)
		/* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): checked when queued */
		memcpy(row_of(copy, &copy->to, row), row_of(copy, &copy->from, row), copy->width);
}

static struct kc_cuda_side unified(uintptr_t address)
{
	return (struct kc_cuda_side){ .memory = find(address) ? KC_CUDA_DEVICE : KC_CUDA_HOST,
				      .host = (void *)address,
				      .device = address,
				      .pitch = SIZE_MAX,
				      .height = 1 };
}

static bool is_valid(const struct kc_cuda_copy *copy, const struct kc_cuda_side *side)
{
	return side->pitch >= copy->width && side->height >= copy->height &&
	       row_of(copy, side, copy->height * copy->depth - 1);
}

int cuMemcpy3DAsync_v2(const struct kc_cuda_copy *copy, void *arg)
{
	struct stream *stream = arg;

	if (!contexts[depth])
		return INVALID_CONTEXT;
	if (!is_valid(copy, &copy->from) || !is_valid(copy, &copy->to))
		return INVALID_VALUE;
	if (!(stream->count & (stream->count - 1)))
		stream->copies = reallocarray(stream->copies, 2 * stream->count + 1, sizeof(*copy));
	assert(stream->copies);
	stream->copies[stream->count++] = *copy;
	return 0;
}

int cuMemcpyAsync(uintptr_t to, uintptr_t from, size_t len, void *stream)
{
	return cuMemcpy3DAsync_v2(&(struct kc_cuda_copy){ unified(from), unified(to), len, 1, 1 },
				  stream);
}

int cuMemcpy(uintptr_t to, uintptr_t from, size_t len)
{
	carry_out(&(struct kc_cuda_copy){ unified(from), unified(to), len, 1, 1 });
	return 0;
}

/* ---- Streams and events ---- */

int cuStreamCreate(void **stream, unsigned flags)
{
	*stream = calloc(1, sizeof(struct stream));
	return 0;
}

static void run(struct stream *stream, size_t count)
{
	while (stream->done < count)
		carry_out(&stream->copies[stream->done++]);
}

int cuStreamSynchronize(void *stream)
{
	if (stream)
		run(stream, ((struct stream *)stream)->count);
	return 0;
}

int cuStreamDestroy_v2(void *arg)
{
	struct stream *stream = arg;

	assert(stream->done == stream->count);
	free(stream->copies);
	free(stream);
	return 0;
}

int cuStreamWaitValue32_v2(void *stream, uintptr_t flag, uint32_t value, unsigned flags)
{
	((struct stream *)stream)->flag = (const uint32_t *)flag;
	return 0;
}

int cuEventCreate(void **event, unsigned flags)
{
	if (!contexts[depth])
		return INVALID_CONTEXT;
	*event = calloc(1, sizeof(struct event));
	return 0;
}

int cuEventRecord(void *event, void *stream)
{
	*(struct event *)event = (struct event){ stream, ((struct stream *)stream)->count, false };
	return 0;
}

int cuEventQuery(void *arg)
{
	struct event *event = arg;
	const uint32_t *flag = event->stream->flag;
	bool ready = event->asked && (!flag || __atomic_load_n(flag, __ATOMIC_ACQUIRE));

	event->asked = true;
	if (ready)
		run(event->stream, event->count);
	return ready ? 0 : KC_CUDA_NOT_READY;
}

int cuEventDestroy_v2(void *event)
{
	free(event);
	return 0;
}
