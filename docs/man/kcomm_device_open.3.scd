kcomm_device_open(3) "kcomm" "kcomm manual"

; SPDX-License-Identifier: MIT

# NAME

kcomm_device_open, kcomm_device_register, kcomm_device_close - buffers on a GPU
or another device

# SYNOPSIS

; synopsis

# DESCRIPTION

*kcomm_device_open*() lets the endpoint's operations use a device's buffers and
events. _kind_ is one of these, in any letter case:

*opencl*
	_native_ is a cl_command_queue, whose context and device are used. A
	buffer is a cl_mem, and an event a cl_event.

*cuda*
	_native_ is a CUcontext, or NULL for the current one. A buffer is a
	device pointer, and an event a CUevent. This has not been tried on a GPU.

Copies run on a queue of the library's own, and wait for no kernel. An op or a
collective that must wait for one names its event:

; declare kcomm_after

*kcomm_device_close*() frees the device's pinned memory and its queue.
*kcomm_finalize*(3) closes those that are left, so the driver must outlive it.

## Other kinds

*kcomm_device_register*() opens a device that the caller implements. _ops_ is
copied, and its _kind_ has up to 15 bytes.

; declare kcomm_device_ops kcomm_box

Each call gets _context_, comes from whichever thread is inside the endpoint,
and returns 0 or a negative errno. None may call the library, or wait for the
caller's own work on the device.

*copy_out*, *copy_in*
	Start a copy between a box and its packed bytes on the host.

*mark*, *test*, *release*
	Make an event that happens once all copies so far have finished; return
	1 if an event has happened and 0 if not yet; and free an event from
	_mark_. If _mark_ fails, it first waits for the copies.

*pin*, *unpin*
	Optional. Prepare host memory, which is page-aligned, for many copies.

*share*, *copy_shared*
	Optional. Name contiguous bytes in *KCOMM_SHARE_LEN* bytes, and start a
	copy from _offset_ in them on a device of the same kind, in any process
	on the node. If either fails, the bytes go through the host.

*why*, *close*
	Optional. Say why the last call failed, and free _context_.

# ERRORS

*-ENOENT*, *-ELIBACC*
	The kind's plug-in is not installed, or cannot be loaded.

*-ENODEV*
	There is no CUDA driver.

*-EBUSY*
	Operations are still pending on the device.

*-EIO*
	The device failed. An operation whose copy or event fails completes with
	this.

# SEE ALSO

*kcomm_post*(3), *kcomm_coll_post*(3), *kcomm*(7)
