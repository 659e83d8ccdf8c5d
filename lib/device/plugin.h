/* SPDX-License-Identifier: MIT */
/* The table of a plug-in for a kind of device. */
#ifndef KC_DEVICE_PLUGIN_H
#define KC_DEVICE_PLUGIN_H

#include <kcomm.h>

struct kc_device_plugin {
	/* native is from kcomm_device_open(). A failure leaves a message. */
	int (*open)(void *native, void **context);
	struct kcomm_device_ops ops;
};

#endif
