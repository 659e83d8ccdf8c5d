// SPDX-License-Identifier: MIT
/* Makes nodes and wires with ip(8), and cuts them with nft(8). */
#include "topology.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>

void shell(const char *format, ...)
{
	char command[512];
	va_list args;

	va_start(args, format);
	vsnprintf(command, sizeof(command), format, args);
	va_end(args);
	if (system(command)) /* NOLINT(cert-env33-c): the commands are the test's own */
		fail("this failed: %s", command);
}

static pid_t pid_of(int other)
{
	pid_t pid = getpid();

	share(other, &pid, sizeof(pid));
	return pid;
}

void make_nodes(int nodes)
{
	if (rank < nodes) {
		OK(unshare(CLONE_NEWNET));
		shell("ip link set lo up");
	}
	for (int node = 0; node < nodes; node++) {
		char path[64];

		snprintf(path, sizeof(path), "/proc/%d/ns/net", pid_of(node));
		if (rank >= nodes && rank % nodes == node)
			enter_node(path);
	}
}

void lay_wire(int number, int first, int second)
{
	pid_t far_end = pid_of(second);

	if (rank == first)
		shell("ip link add name wire%d type veth peer name wire%d netns %d", number, number,
		      far_end);
	meet();
	if (rank == first || rank == second)
		shell("ip address add 10.0.%d.%d/24 dev wire%d && ip link set wire%d up", number,
		      rank == first ? 1 : 2, number, number);
	meet();
}

void join_two_nodes(void)
{
	make_nodes(2);
	lay_wire(1, 0, 1);
	join();
}

void add_bridge(const char *name, const char *address)
{
	shell("ip link add name %s up type bridge && ip address add %s dev %s && "
	      "ip link add name %s-a up master %s type veth peer name %s-b && ip link set %s-b up",
	      name, address, name, name, name, name, name);
}

/* On the way in, so that no sender is told by an error. */
void cut_wire(int number)
{
	shell("nft 'add table netdev cut; "
	      "add chain netdev cut in { type filter hook ingress device wire%d priority 0; }; "
	      "add rule netdev cut in meta protocol ip drop'",
	      number);
}

void mend_wires(void)
{
	shell("nft delete table netdev cut");
}

static bool is_tcp(int fd, bool listening, struct sockaddr_in6 *name)
{
	int protocol = 0, listens = 0;

	getsockopt(fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &(socklen_t){ sizeof(int) });
	getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){ sizeof(int) });
	return protocol == IPPROTO_TCP && listens == listening &&
	       !getsockname(fd, (struct sockaddr *)name, &(socklen_t){ sizeof(*name) });
}

uint16_t tcp_port(void)
{
	struct sockaddr_in6 name = { 0 };

	for (int fd = 0; fd < 1024; fd++)
		if (is_tcp(fd, true, &name))
			return ntohs(name.sin6_port);
	return 0;
}

int tcp_sockets(int *last)
{
	struct sockaddr_in6 name;
	int count = 0;

	for (int fd = 0; fd < 1024; fd++) {
		if (is_tcp(fd, false, &name)) {
			*last = fd;
			count++;
		}
	}
	return count;
}
