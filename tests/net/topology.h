/* SPDX-License-Identifier: MIT */
/* Cases about networks build their own: each node is a network namespace, each wire a veth pair. */
#ifndef NET_TOPOLOGY_H
#define NET_TOPOLOGY_H

#include "../job/job.h"

#define NET (NETWORK | NO_JOIN)

/* Runs a command on this rank's node. */
__attribute__((format(printf, 1, 2))) void shell(const char *format, ...);

/* Every rank makes these three calls. Rank r goes to node r % nodes, which has only loopback. */
void make_nodes(int nodes);
/* Joins the nodes of two ranks by wireN, on which they are 10.0.N.1 and 10.0.N.2. */
void lay_wire(int number, int first, int second);
/* Two nodes and wire1, and then join(). */
void join_two_nodes(void);

/* Gives this rank's node an interface that leads nowhere. */
void add_bridge(const char *name, const char *address);
/* Has this rank's node drop all that comes in by that wire; and stop that. */
void cut_wire(int number);
void mend_wires(void);

/* The port on which this process listens, or 0. */
uint16_t tcp_port(void);
/* How many connected TCP sockets this process has. *last gets one of them. */
int tcp_sockets(int *last);

#endif
