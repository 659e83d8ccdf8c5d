// SPDX-License-Identifier: MIT
/*
 * Heat spreads into a cold plate from its top edge. Each rank owns a band of rows, and swaps its
 * outer rows with its neighbours at every step. Any number of ranks gives the same bits.
 *
 *	kcomm-run -n 4 heat [--opencl] [ROWS COLUMNS STEPS]
 *
 * With --opencl the bands are on a device: see heat_opencl.h, and compile with -DHEAT_OPENCL.
 */
#include <err.h>
#include <inttypes.h>
#include <kcomm.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define HOT 100.0

enum { TAG_UPWARDS, TAG_DOWNWARDS };

/* Rows 1 to rows are this rank's. Around them lies a frame: halos, or the plate's fixed edges. */
struct band {
	size_t first; /* rows of the plate above this band */
	size_t rows;
	size_t width; /* with the frame */
	int above, below;
	double *now, *next;
};

static void check(int result)
{
	if (result < 0)
		errx(EXIT_FAILURE, "%s", kcomm_last_error());
}

static size_t number(const char *text, long min)
{
	char *end;
	long value = strtol(text, &end, 10);

	if (end == text || *end || value < min || value > INT_MAX)
		errx(EXIT_FAILURE, "\"%s\" is not a number from %ld to %d", text, min, INT_MAX);
	return value;
}

static struct band make_band(size_t rank, size_t ranks, size_t rows, size_t columns)
{
	size_t busy = ranks < rows ? ranks : rows; /* any other ranks get no rows */
	struct band band = {
		.first = rank * rows / busy,
		.rows = rank < busy ? (rank + 1) * rows / busy - rank * rows / busy : 0,
		.width = columns + 2,
		.above = rank > 0 && rank < busy ? (int)rank - 1 : KCOMM_NO_PEER,
		.below = rank + 1 < busy ? (int)rank + 1 : KCOMM_NO_PEER,
	};

	band.now = calloc((band.rows + 2) * band.width, sizeof(double));
	band.next = calloc((band.rows + 2) * band.width, sizeof(double));
	if (!band.now || !band.next)
		errx(EXIT_FAILURE, "no memory for %zu rows of %zu", band.rows, columns);
	for (size_t x = 0; rank == 0 && x < band.width; x++)
		band.now[x] = band.next[x] = HOT;
	return band;
}

/* At the plate's edges the peer is KCOMM_NO_PEER, so the frame stays as it is. */
static void swap_halos(struct kcomm_ep *ep, struct band *band)
{
	double *top = band->now + band->width, *bottom = band->now + band->rows * band->width;
	size_t len = band->width * sizeof(double);
	struct kcomm_req reqs[4];

	check(kcomm_irecv(ep, band->above, TAG_DOWNWARDS, top - band->width, len, &reqs[0]));
	check(kcomm_irecv(ep, band->below, TAG_UPWARDS, bottom + band->width, len, &reqs[1]));
	check(kcomm_isend(ep, band->above, TAG_UPWARDS, top, len, &reqs[2]));
	check(kcomm_isend(ep, band->below, TAG_DOWNWARDS, bottom, len, &reqs[3]));
	check(kcomm_waitall(ep, reqs, 4, KCOMM_FOREVER));
}

static void diffuse(struct band *band)
{
	double *old = band->now;
	size_t width = band->width;

	for (size_t y = 1; y <= band->rows; y++)
		for (size_t i = y * width + 1; i < (y + 1) * width - 1; i++)
			band->next[i] =
				(old[i - width] + old[i + width] + old[i - 1] + old[i + 1]) / 4;
	band->now = band->next;
	band->next = old;
}

static void run_on_host(struct kcomm_ep *ep, struct band *band, size_t steps)
{
	while (steps--) {
		swap_halos(ep, band);
		diffuse(band);
	}
}

#ifdef HEAT_OPENCL
#include "heat_opencl.h"
#else
static void run_on_device(struct kcomm_ep *ep, struct band *band, size_t steps)
{
	errx(EXIT_FAILURE, "this was built without OpenCL");
}
#endif

/* Integer sums and a maximum are exact in any order, unlike a sum of temperatures. */
static void report(struct kcomm_ep *ep, const struct band *band)
{
	uint64_t checksum = 0, bits;
	double hottest = 0;

	for (size_t y = 1; y <= band->rows; y++)
		for (size_t x = 1; x < band->width - 1; x++) {
			double value = band->now[y * band->width + x];

			memcpy(&bits, &value, sizeof(bits));
			checksum += bits * (2 * ((band->first + y) * band->width + x) + 1);
			hottest = value > hottest ? value : hottest;
		}
	check(kcomm_allreduce(kcomm_world(ep), &checksum, &checksum, 1, KCOMM_U64, KCOMM_SUM));
	check(kcomm_allreduce(kcomm_world(ep), &hottest, &hottest, 1, KCOMM_F64, KCOMM_MAX));
	if (kcomm_rank(ep) == 0)
		printf("hottest cell %.17g, checksum %016" PRIx64 "\n", hottest, checksum);
}

int main(int argc, char **argv)
{
	size_t rows = 256, columns = 256, steps = 1000;
	bool opencl = argc > 1 && !strcmp(argv[1], "--opencl");
	struct kcomm_ep *ep;
	struct band band;

	argc -= opencl;
	argv += opencl;
	if (argc == 4) {
		rows = number(argv[1], 1);
		columns = number(argv[2], 1);
		steps = number(argv[3], 0);
	} else if (argc != 1) {
		errx(EXIT_FAILURE, "usage: heat [--opencl] [ROWS COLUMNS STEPS]");
	}

	check(kcomm_init(NULL, &ep));
	band = make_band(kcomm_rank(ep), kcomm_size(ep), rows, columns);
	(opencl ? run_on_device : run_on_host)(ep, &band, steps);
	report(ep, &band);
	free(band.now);
	free(band.next);
	check(kcomm_finalize(ep));
	return EXIT_SUCCESS;
}
