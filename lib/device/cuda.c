// SPDX-License-Identifier: MIT
/*
 * The CUDA plug-in. A buffer is a device pointer, and an event a CUevent.
 *
 * Opening a peer's allocation costs more than copying megabytes, and closing it may wait for the
 * caller's kernels. So it stays open until its owner is seen to have freed it. It is known by the
 * driver's buffer id, which a process never reuses, so none can go stale.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "device/cuda_driver.h"
#include "device/plugin.h"
#include "util/plugin.h"
#include "util/random.h"

#define OPENED_MAX 64

struct allocation {
	uint64_t process;
	uint64_t id;
	uintptr_t base; /* in that process */
	size_t len;
	struct kc_cuda_ipc ipc;
};

struct handle {
	struct allocation allocation;
	size_t offset;
};

_Static_assert(sizeof(struct handle) <= KCOMM_SHARE_LEN, "it travels as one");

struct opened {
	struct allocation allocation;
	uintptr_t base;
};

struct cuda {
	void *context;
	void *stream;
	struct opened opened[OPENED_MAX];
	size_t opened_count;
	bool entered;
	int failure;
};

#define FIELD(name, suffix, ...) int (*(name))(__VA_ARGS__);
static struct {
	KC_CUDA_CALLS(FIELD)
} driver;

static uint64_t process; /* random, since a PID is no identity */

/* ---- The driver ---- */

static int load(void)
{
#define ENTRY(name, suffix, ...) { #name #suffix, (void **)&driver.name },
	const struct {
		const char *symbol;
		void **call;
	} entries[] = { KC_CUDA_CALLS(ENTRY) };
	void *library = dlopen(KC_CUDA_LIBRARY, RTLD_NOW | RTLD_LOCAL);
	bool found = library;

	for (size_t i = 0; found && i < ARRAY_SIZE(entries); i++)
		found = (*entries[i].call = dlsym(library, entries[i].symbol));
	if (!found)
		return kc_fail(-ENODEV, "cannot load the CUDA driver: %s", dlerror());
	return kc_random(&process, sizeof(process));
}

/* What has failed may work the next time. */
static int load_once(void)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static bool loaded;
	int err;

	pthread_mutex_lock(&lock);
	err = loaded ? 0 : load();
	loaded = !err;
	pthread_mutex_unlock(&lock);
	return err;
}

static const char *name_of(int result)
{
	const char *name;

	return driver.cuGetErrorName(result, &name) ? "an unknown CUDA error" : name;
}

/* Any thread may drive progress, whatever its own context. Returns a CUresult, for leave(). */
static int enter(struct cuda *cuda)
{
	int result = driver.cuCtxPushCurrent(cuda->context);

	cuda->entered = !result;
	return result;
}

static int leave(struct cuda *cuda, int result)
{
	void *popped;

	if (cuda->entered)
		driver.cuCtxPopCurrent(&popped);
	cuda->failure = result ?: cuda->failure;
	return result ? -EIO : 0;
}

static int open_device(void *native, void **context)
{
	int result, err = load_once();
	struct cuda *cuda;

	if (err)
		return err;
	if (!native && (driver.cuCtxGetCurrent(&native) || !native))
		return kc_fail(-EINVAL, "no CUDA context is current; call cudaSetDevice() first");
	result = driver.cuCtxPushCurrent(native);
	if (result)
		return kc_fail(-EINVAL, "cannot use that CUDA context: %s", name_of(result));
	cuda = calloc(1, sizeof(*cuda));
	result = cuda ? driver.cuStreamCreate(&cuda->stream, KC_CUDA_STREAM_NON_BLOCKING) : 0;
	driver.cuCtxPopCurrent(&native);
	if (!cuda)
		return kc_fail(-ENOMEM, "out of memory for a CUDA device");
	if (result) {
		free(cuda);
		return kc_fail(-EIO, "cannot make a CUDA stream: %s", name_of(result));
	}
	cuda->context = native;
	*context = cuda;
	return 0;
}

/* ---- Copies ---- */

static struct kc_cuda_side side_of(const struct kcomm_box *box)
{
	return (struct kc_cuda_side){ .memory = KC_CUDA_DEVICE,
				      .device = (uintptr_t)box->buf + box->offset,
				      .pitch = box->row_pitch,
				      .height = box->plane_pitch / box->row_pitch };
}

/* Between the box and its packed bytes. Addresses are unified, so a plain copy needs no sides. */
static int copy(struct cuda *cuda, const struct kcomm_box *box, enum kc_cuda_memory memory,
		uintptr_t address, bool out)
{
	struct kc_cuda_side there = side_of(box), packed = { .memory = memory,
							     .host = (void *)address,
							     .device = address,
							     .pitch = box->width,
							     .height = box->rows };
	struct kc_cuda_copy job = { out ? there : packed, out ? packed : there, box->width,
				    box->rows, box->planes };

	if (box->rows == 1)
		return driver.cuMemcpyAsync(job.to.device, job.from.device, box->width,
					    cuda->stream);
	return driver.cuMemcpy3DAsync(&job, cuda->stream);
}

static int copy_out(void *context, const struct kcomm_box *from, void *host)
{
	return leave(context,
		     enter(context) ?: copy(context, from, KC_CUDA_HOST, (uintptr_t)host, true));
}

static int copy_in(void *context, const struct kcomm_box *to, const void *host)
{
	return leave(context,
		     enter(context) ?: copy(context, to, KC_CUDA_HOST, (uintptr_t)host, false));
}

static int mark(void *context, void **event)
{
	struct cuda *cuda = context;
	int result = enter(cuda) ?: driver.cuEventCreate(event, KC_CUDA_EVENT_NO_TIMING);

	if (!result && (result = driver.cuEventRecord(*event, cuda->stream)))
		driver.cuEventDestroy(*event);
	/* Nobody else will wait for the copies that have begun. */
	if (result)
		driver.cuStreamSynchronize(cuda->stream);
	return leave(cuda, result);
}

static int test(void *context, void *event)
{
	struct cuda *cuda = context;
	int result = enter(cuda) ?: driver.cuEventQuery(event);
	bool failed = result && result != KC_CUDA_NOT_READY;

	/* The copies count as over from here on. */
	if (failed)
		driver.cuStreamSynchronize(cuda->stream);
	return leave(cuda, failed ? result : 0) ?: !result;
}

static void release(void *context, void *event)
{
	enter(context);
	leave(context, driver.cuEventDestroy(event));
}

static int pin(void *context, void *host, size_t len, void **pinned)
{
	return leave(context, enter(context) ?: driver.cuMemHostRegister(host, len, 0));
}

static void unpin(void *context, void *host, void *pinned)
{
	enter(context);
	leave(context, driver.cuMemHostUnregister(host));
}

/* ---- Between processes ---- */

static int share(void *context, void *buf, size_t offset, size_t len,
		 uint8_t bytes[KCOMM_SHARE_LEN])
{
	struct handle handle = { .allocation.process = process };
	struct allocation *allocation = &handle.allocation;
	uintptr_t address = (uintptr_t)buf + offset;
	int result;

	result = enter(context) ?:
			 driver.cuMemGetAddressRange(&allocation->base, &allocation->len, address);
	if (!result)
		result = driver.cuPointerGetAttribute(&allocation->id, KC_CUDA_BUFFER_ID, address);
	if (!result)
		result = driver.cuIpcGetMemHandle(&allocation->ipc, allocation->base);
	handle.offset = address - allocation->base;
	memcpy(bytes, &handle, sizeof(handle));
	return leave(context, result)				      ?:
		       kc_within(handle.offset, len, allocation->len) ? 0 :
									-ERANGE;
}

static void forget(struct cuda *cuda, struct opened *opened)
{
	driver.cuStreamSynchronize(cuda->stream);
	driver.cuIpcCloseMemHandle(opened->base);
	*opened = cuda->opened[--cuda->opened_count];
}

static bool overlap(const struct allocation *a, const struct allocation *b)
{
	return a->process == b->process && a->base < b->base + b->len && b->base < a->base + a->len;
}

/* Where the allocation is in this process, or 0. */
static uintptr_t reach(struct cuda *cuda, const struct allocation *allocation)
{
	struct opened *opened;

	if (allocation->process == process)
		return allocation->base;
	for (size_t i = cuda->opened_count; i--;) {
		opened = &cuda->opened[i];
		if (!memcmp(&opened->allocation, allocation, offsetof(struct allocation, ipc)))
			return opened->base;
		/* Its owner has freed it. */
		if (overlap(&opened->allocation, allocation))
			forget(cuda, opened);
	}
	opened = &cuda->opened[cuda->opened_count];
	if (cuda->opened_count == OPENED_MAX ||
	    driver.cuIpcOpenMemHandle(&opened->base, allocation->ipc, KC_CUDA_IPC_LAZY_PEER_ACCESS))
		return 0;
	opened->allocation = *allocation;
	cuda->opened_count++;
	return opened->base;
}

static int copy_shared(void *context, const struct kcomm_box *to,
		       const uint8_t bytes[KCOMM_SHARE_LEN], size_t offset)
{
	struct handle handle;
	uintptr_t base;
	int result = 0;

	memcpy(&handle, bytes, sizeof(handle));
	if (!kc_within(handle.offset, offset + to->width * to->rows * to->planes,
		       handle.allocation.len))
		return -ERANGE;
	base = enter(context) ? 0 : reach(context, &handle.allocation);
	if (base)
		result = copy(context, to, KC_CUDA_DEVICE, base + handle.offset + offset, false);
	return leave(context, result) ?: base ? 0 : -EIO;
}

static const char *why(void *context)
{
	return name_of(((struct cuda *)context)->failure);
}

static void close_device(void *context)
{
	struct cuda *cuda = context;

	enter(cuda);
	while (cuda->opened_count)
		forget(cuda, cuda->opened);
	leave(cuda, driver.cuStreamDestroy(cuda->stream));
	free(cuda);
}

const void *const kc_plugin_table = &(const struct kc_device_plugin){
	.open = open_device,
	.ops = { .size = sizeof(struct kcomm_device_ops),
		 .kind = "cuda",
		 .copy_out = copy_out,
		 .copy_in = copy_in,
		 .mark = mark,
		 .test = test,
		 .release = release,
		 .pin = pin,
		 .unpin = unpin,
		 .share = share,
		 .copy_shared = copy_shared,
		 .why = why,
		 .close = close_device },
};
