// SPDX-License-Identifier: MIT
/* The first CUDA device, by the driver's own calls: a real one's, or those of fake_cuda.c. */
#include <dlfcn.h>

#include "rig.h"

#define NON_BLOCKING 1

/* Every parameter is an integer or a pointer, and passed here as one of 64 bits. */
#define CU(name, ...) OK(call(#name, (const uintptr_t[4]){ __VA_ARGS__ }))
#define AT(variable) ((uintptr_t) & (variable))

static void *library;

static struct {
	uintptr_t event;
	uint32_t *flag;
} held[16];

static int call(const char *name, const uintptr_t args[4])
{
	int (*function)(uintptr_t, uintptr_t, uintptr_t, uintptr_t) = dlsym(library, name);

	return function ? function(args[0], args[1], args[2], args[3]) : -ENOSYS;
}

static struct kcomm_device *open_first(void)
{
	struct kcomm_device *opened;
	uintptr_t context;

	library = dlopen("libcuda.so.1", RTLD_NOW);
	if (!library || call("cuInit", (const uintptr_t[4]){ 0 }))
		skip("there is no CUDA device");
	FAILS(kcomm_device_open(ep, "cuda", NULL, &opened), -EINVAL, "context");
	CU(cuDevicePrimaryCtxRetain, AT(context), 0);
	CU(cuCtxSetCurrent, context);
	OK(kcomm_device_open(ep, "CUDA", NULL, &opened));
	return opened;
}

static void *upload(const void *bytes, size_t len)
{
	uintptr_t buf;

	CU(cuMemAlloc_v2, AT(buf), len);
	CU(cuMemcpy, buf, (uintptr_t)bytes, len);
	CU(cuStreamSynchronize, 0);
	return (void *)buf;
}

static void download(void *buf, void *bytes, size_t len)
{
	CU(cuMemcpy, (uintptr_t)bytes, (uintptr_t)buf, len);
	CU(cuMemFree_v2, (uintptr_t)buf);
}

static void *hold(void)
{
	static size_t used;
	uintptr_t stream;

	LT(used, COUNT(held));
	CU(cuMemAllocHost_v2, AT(held[used].flag), sizeof(uint32_t));
	*held[used].flag = 0;
	CU(cuStreamCreate, AT(stream), NON_BLOCKING);
	CU(cuStreamWaitValue32_v2, stream, (uintptr_t)held[used].flag, 1, 0);
	CU(cuEventCreate, AT(held[used].event), 0);
	CU(cuEventRecord, held[used].event, stream);
	return (void *)held[used++].event;
}

static void fire(void *event)
{
	for (size_t i = 0; i < COUNT(held); i++)
		if (held[i].event == (uintptr_t)event)
			__atomic_store_n(held[i].flag, 1, __ATOMIC_RELEASE);
}

const struct rig cuda_rig = { true, open_first, upload, download, hold, fire };
