/* SPDX-License-Identifier: MIT */
/*
 * Scattered buffers: in each round the two sides exchange one. It is written before the
 * clock starts and checked after it stops, since walking it costs as much as sending it.
 */
#include "../run.h"

#define FACE_MAX (512 * KC_KIB) /* of an array of 137 MB */

struct exchange {
	struct net_shape out;
	struct net_shape in;
	struct net_tile out_face;
	struct net_tile in_face;
};

/* Returns this side's stamp for what it sends, or the other's. */
static uint64_t stamp_of(const struct run *run, bool mine)
{
	return run->stamp + (run->leads == mine);
}

static void repeat(struct run *run, uint64_t rounds)
{
	struct exchange *exchange = run->state;
	net_req reqs[2];

	run_start(run);
	for (; rounds; rounds--) {
		net_irecv_shape(run->net, TAG_DATA, &exchange->in, &reqs[0]);
		net_isend_shape(run->net, TAG_DATA, &exchange->out, &reqs[1]);
		net_waitall(run->net, reqs, 2);
	}
	run_stop(run);
}

static void release(struct run *run)
{
	struct exchange *exchange = run->state;

	net_shape_free(&exchange->out);
	net_shape_free(&exchange->in);
}

static size_t piece_len(const struct run *run)
{
	return run->size / NET_IOV_PIECES;
}

static void describe_pieces(const struct run *run, struct net_shape *shape, char *buf)
{
	struct iovec iov[NET_IOV_PIECES];

	for (size_t i = 0; i < NET_IOV_PIECES; i++)
		iov[i] = (struct iovec){ buf + i * run->stride, piece_len(run) };
	net_shape_iov(shape, iov);
}

static void prepare_iovec(struct run *run)
{
	struct exchange *exchange = data_alloc(sizeof(*exchange));

	run->state = exchange;
	run->size = piece_len(run) * NET_IOV_PIECES;
	run->stride = kc_round_up(piece_len(run), KC_LINE) + KC_LINE;
	run_alloc(run, NET_IOV_PIECES);
	describe_pieces(run, &exchange->out, run->out);
	describe_pieces(run, &exchange->in, run->in);
}

static void loop_iovec(struct run *run, uint64_t rounds)
{
	data_next(&run->stamp);
	for (size_t i = 0; i < NET_IOV_PIECES; i++)
		data_write(run->out + i * run->stride, piece_len(run), stamp_of(run, true) + 2 * i);
	repeat(run, rounds);
	for (size_t i = 0; i < NET_IOV_PIECES; i++)
		data_check(run->in + i * run->stride, piece_len(run), stamp_of(run, false) + 2 * i);
}

#if NET_HAS_TILES

/* The plane at this depth along axis, in a cube with a layer of ghost cells all round. */
static struct net_tile plane(double *cube, size_t edge, int axis, size_t depth)
{
	const size_t strides[3] = { 1, edge + 2, (edge + 2) * (edge + 2) };
	size_t across = strides[axis == 0 ? 1 : 0], down = strides[axis == 2 ? 1 : 2];

	return (struct net_tile){
		.first = cube + depth * strides[axis] + across + down,
		.count = { edge, edge },
		.stride = { across, down },
	};
}

static double *cell(const struct net_tile *face, size_t index)
{
	return face->first + index % face->count[0] * face->stride[0] +
	       index / face->count[0] * face->stride[1];
}

/* Each side sends its last plane of real cells, and receives a plane of ghosts. */
static void prepare_halo(struct run *run)
{
	struct exchange *exchange = data_alloc(sizeof(*exchange));
	size_t edge = 1;
	double *cube;

	while ((edge + 1) * (edge + 1) * sizeof(double) <= run->size)
		edge++;
	cube = data_alloc((edge + 2) * (edge + 2) * (edge + 2) * sizeof(double));
	run->size = edge * edge * sizeof(double);
	run->state = exchange;
	run->out = (char *)cube;
	exchange->out_face = plane(cube, edge, run->workload->variant, edge);
	exchange->in_face = plane(cube, edge, run->workload->variant, 0);
	net_shape_tile(&exchange->out, &exchange->out_face);
	net_shape_tile(&exchange->in, &exchange->in_face);
}

static void loop_halo(struct run *run, uint64_t rounds)
{
	struct exchange *exchange = run->state;
	size_t cells = run->size / sizeof(double);

	data_next(&run->stamp);
	for (size_t i = 0; i < cells; i++)
		data_write(cell(&exchange->out_face, i), 8, data_word(stamp_of(run, true), i));
	repeat(run, rounds);
	for (size_t i = 0; i < cells; i++)
		data_check(cell(&exchange->in_face, i), 8, data_word(stamp_of(run, false), i));
}

#define HALO(letter, axis, what)                                                                \
	{                                                                                       \
		.name = "halo-" letter, .help = "an exchange of a cube's face: " what,          \
		.sizes = "32k,128k", .size_min = sizeof(double), .size_max = FACE_MAX,          \
		.unit = UNIT_US, .variant = (axis), .prepare = prepare_halo, .loop = loop_halo, \
		.release = release,                                                             \
	}

#endif

const struct workload scatter_workloads[] = {
	{
		.name = "iovec",
		.help = "an exchange of messages in four pieces",
		.sizes = "256,64k",
		.size_min = NET_IOV_PIECES,
		.unit = UNIT_US,
		.prepare = prepare_iovec,
		.loop = loop_iovec,
		.release = release,
	},
#if NET_HAS_TILES
	HALO("x", 0, "single doubles, a row apart"),
	HALO("y", 1, "rows, a plane apart"),
	HALO("z", 2, "rows, two ghost cells apart"),
#endif
	{ 0 },
};
