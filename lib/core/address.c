// SPDX-License-Identifier: MIT
/* Makes and checks addresses. */
#include "core/address.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/random.h"

_Static_assert(sizeof(struct kc_address) == KCOMM_ADDRESS_LEN, "an address fills its bytes");

/* FNV-1a, folded. */
static uint64_t digest(const void *bytes, size_t len)
{
	uint64_t sum = 0xcbf29ce484222325;

	for (size_t i = 0; i < len; i++)
		sum = (sum ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3;
	return sum ^ sum >> 32;
}

/* Local peers meet on abstract sockets, which belong to one kernel and one network namespace. */
static int locate(uint64_t *node)
{
	struct {
		char boot[40];
		uint64_t network;
	} place = { { 0 }, 0 };
	int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
	struct stat namespace;
	int err = 0;

	if (fd >= 0 && read(fd, place.boot, sizeof(place.boot)) >= 0 &&
	    !stat("/proc/thread-self/ns/net", &namespace))
		place.network = namespace.st_ino;
	else if (kc_is_shortage(errno)) /* unlike a lack of /proc, it sets this rank apart */
		err = kc_fail_errno("find out which node this is");
	if (fd >= 0)
		close(fd);
	*node = digest(&place, sizeof(place));
	return err;
}

int kc_address_create(struct kc_address *address, const struct kc_settings *settings)
{
	uint64_t node;
	int err = locate(&node);

	if (!err)
		err = kc_random(&address->name, sizeof(address->name));
	address->name.context = 0;
	address->flags = settings->transports.items[0] == KC_TRANSPORT_SHM ? KC_ADDRESS_SHM : 0;
	memcpy(address->node, &node, sizeof(address->node));
	return err;
}

/* CRC-16, which misses no damage that lies within two bytes. */
static uint16_t checksum(const struct kc_address *address)
{
	uint16_t crc = UINT16_MAX;

	for (size_t i = 0; i < offsetof(struct kc_address, check); i++) {
		crc ^= ((const uint8_t *)address)[i];
		for (unsigned bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (crc & 1 ? 0xa001 : 0);
	}
	return crc;
}

void kc_address_seal(struct kc_address *address)
{
	address->magic = KC_ADDRESS_MAGIC;
	address->version = KC_WIRE_VERSION;
	address->check = checksum(address);
}

int kc_address_check(const struct kc_address *address)
{
	if (address->magic == KC_ADDRESS_MAGIC && address->version != KC_WIRE_VERSION)
		return kc_fail(
			-EPROTONOSUPPORT,
			"the peer has wire version %u and this library has version %u; use one release of kcomm for both",
			address->version, KC_WIRE_VERSION);
	if (address->magic != KC_ADDRESS_MAGIC || address->check != checksum(address))
		return kc_fail(-EINVAL, "address is not from kcomm_address(), or is damaged");
	return 0;
}
