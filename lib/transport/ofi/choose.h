/* SPDX-License-Identifier: MIT */
/* Which of libfabric's providers, and which of its domains, an endpoint uses. */
#ifndef KC_TRANSPORT_OFI_CHOOSE_H
#define KC_TRANSPORT_OFI_CHOOSE_H

#include "transport/transport.h"

/* Only now: it defines container_of() unless that has been done. */
#include <rdma/fabric.h>

/* Receives that are kept posted for messages. */
#define KC_OFI_INBOXES 64

/* The caller frees *chosen. */
int kc_ofi_choose(const struct kc_transport_config *config, struct fi_info **chosen);

#endif
