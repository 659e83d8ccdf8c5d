/* SPDX-License-Identifier: MIT */
/* The little of CUDA's driver interface that the plug-in uses, so that it builds with no toolkit. */
#ifndef KC_DEVICE_CUDA_DRIVER_H
#define KC_DEVICE_CUDA_DRIVER_H

#include <stddef.h>
#include <stdint.h>

#define KC_CUDA_LIBRARY "libcuda.so.1"

enum {
	KC_CUDA_NOT_READY = 600,
	KC_CUDA_STREAM_NON_BLOCKING = 1,
	KC_CUDA_EVENT_NO_TIMING = 2,
	KC_CUDA_IPC_LAZY_PEER_ACCESS = 1,
	KC_CUDA_BUFFER_ID = 7,
};

enum kc_cuda_memory { KC_CUDA_HOST = 1, KC_CUDA_DEVICE };

/* CUDA_MEMCPY3D, which has each of these fields once for its source and once for its target. */
struct kc_cuda_copy {
	struct kc_cuda_side {
		size_t x, y, z, lod;
		enum kc_cuda_memory memory;
		const void *host;
		uintptr_t device;
		void *array, *reserved;
		size_t pitch, height;
	} from, to;
	size_t width, height, depth;
};

struct kc_cuda_ipc {
	char bytes[64];
};

/* A name, its symbol's suffix, and its parameters. Each returns a CUresult. */
#define KC_CUDA_CALLS(X)                                                                       \
	X(cuGetErrorName, , int result, const char **name)                                     \
	X(cuCtxGetCurrent, , void **context)                                                   \
	X(cuCtxPushCurrent, _v2, void *context)                                                \
	X(cuCtxPopCurrent, _v2, void **context)                                                \
	X(cuStreamCreate, , void **stream, unsigned flags)                                     \
	X(cuStreamSynchronize, , void *stream)                                                 \
	X(cuStreamDestroy, _v2, void *stream)                                                  \
	X(cuEventCreate, , void **event, unsigned flags)                                       \
	X(cuEventRecord, , void *event, void *stream)                                          \
	X(cuEventQuery, , void *event)                                                         \
	X(cuEventDestroy, _v2, void *event)                                                    \
	X(cuMemHostRegister, _v2, void *host, size_t len, unsigned flags)                      \
	X(cuMemHostUnregister, , void *host)                                                   \
	X(cuMemcpyAsync, , uintptr_t to, uintptr_t from, size_t len, void *stream)             \
	X(cuMemcpy3DAsync, _v2, const struct kc_cuda_copy *copy, void *stream)                 \
	X(cuMemGetAddressRange, _v2, uintptr_t *base, size_t *len, uintptr_t address)          \
	X(cuPointerGetAttribute, , void *value, int attribute, uintptr_t address)              \
	X(cuIpcGetMemHandle, , struct kc_cuda_ipc *handle, uintptr_t base)                     \
	X(cuIpcOpenMemHandle, _v2, uintptr_t *base, struct kc_cuda_ipc handle, unsigned flags) \
	X(cuIpcCloseMemHandle, , uintptr_t base)

#endif
