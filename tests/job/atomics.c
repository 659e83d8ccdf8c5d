// SPDX-License-Identifier: MIT
/* Atomics, against the same arithmetic done locally. */
#include "job.h"

static size_t width(enum kcomm_type type)
{
	return type == KCOMM_I32 || type == KCOMM_U32 || type == KCOMM_F32 ? 4 : 8;
}

/* A long double holds every value of every type exactly. */
static long double exactly(enum kcomm_type type, union kcomm_value value)
{
	const long double as[] = {
		[KCOMM_I32] = value.i32, [KCOMM_U32] = value.u32, [KCOMM_I64] = value.i64,
		[KCOMM_U64] = value.u64, [KCOMM_F32] = value.f32, [KCOMM_F64] = value.f64
	};

	return as[type];
}

static bool less(enum kcomm_type type, union kcomm_value a, union kcomm_value b)
{
	return exactly(type, a) < exactly(type, b);
}

/* Only the type's own bytes of the result mean anything. */
static union kcomm_value apply(const struct kcomm_op *op, union kcomm_value old)
{
	switch (op->atomic) {
	case KCOMM_ATOMIC_ADD:
		if (op->type == KCOMM_F32)
			return (union kcomm_value){ .f32 = old.f32 + op->operand.f32 };
		if (op->type == KCOMM_F64)
			return (union kcomm_value){ .f64 = old.f64 + op->operand.f64 };
		return (union kcomm_value){ old.u64 + op->operand.u64 };
	case KCOMM_ATOMIC_AND:
		return (union kcomm_value){ old.u64 & op->operand.u64 };
	case KCOMM_ATOMIC_OR:
		return (union kcomm_value){ old.u64 | op->operand.u64 };
	case KCOMM_ATOMIC_XOR:
		return (union kcomm_value){ old.u64 ^ op->operand.u64 };
	case KCOMM_ATOMIC_MIN:
		return less(op->type, op->operand, old) ? op->operand : old;
	case KCOMM_ATOMIC_MAX:
		return less(op->type, old, op->operand) ? op->operand : old;
	case KCOMM_ATOMIC_SWAP:
		return op->operand;
	default:
		return memcmp(&old, &op->compare, width(op->type)) ? old : op->operand;
	}
}

static union kcomm_value draw(enum kcomm_type type, uint64_t *random)
{
	union kcomm_value value = { random_next(random) };

	if (type == KCOMM_F32)
		value.f32 = (float)value.i32 / 64;
	else if (type == KCOMM_F64)
		value.f64 = (double)value.i64 / 64;
	return value;
}

static bool defined(enum kcomm_type type, enum kcomm_atomic atomic)
{
	return type < KCOMM_F32 || atomic == KCOMM_ATOMIC_ADD ||
	       (atomic >= KCOMM_ATOMIC_MIN && atomic <= KCOMM_ATOMIC_SWAP);
}

/* Works on the second of three words, and reads all three back. */
static void try_once(struct kcomm_op *op, uint64_t *random)
{
	union kcomm_value old = draw(op->type, random), want;
	size_t size = width(op->type);
	uint8_t words[24], fetched[9];

	op->operand = draw(op->type, random);
	op->compare = random_below(random, 2) ? old : draw(op->type, random);
	if (size == 4)
		op->compare.u64 ^= 1ULL << 40;
	op->offset = size;
	op->buf = random_below(random, 4) ? fetched + 1 : NULL;
	want = apply(op, old);

	poison(fetched, sizeof(fetched));
	poison(words, sizeof(words));
	memcpy(words + size, &old, size);
	OK(perform(OP(PUT, .key = op->key, .buf = words, .len = 3 * size)));
	OK(perform(op));
	OK(perform(OP(GET, .key = op->key, .buf = words, .len = 3 * size)));
	check_poison(words, size);
	check_same(words + size, &want, size);
	check_poison(words + 2 * size, size);
	check_same(fetched + 1, &old, op->buf ? size : 0);
	check_poison(fetched + 1 + size, 8 - size);
}

CASE(every_type_and_operation, .ranks = { 2, 1 }, .variants = PLAIN | ALLOC)
{
	struct region region = share_region(ranks - 1, 24, READ_WRITE);
	struct kcomm_op op = { .opcode = KCOMM_OP_ATOMIC, .key = &region.key };
	uint64_t random = 1;

	for (op.type = KCOMM_I32; rank == 0 && op.type <= KCOMM_F64; op.type++) {
		for (op.atomic = 0; op.atomic <= KCOMM_ATOMIC_CSWAP; op.atomic++) {
			if (!defined(op.type, op.atomic)) {
				FAILS(kcomm_post(ep, &op, &(struct kcomm_req){ 0 }), -EINVAL,
				      "atomic");
				continue;
			}
			for (int i = 0; i < 12; i++)
				try_once(&op, &random);
		}
	}
}

/* It is the word's address that counts, not its offset. */
CASE(misaligned_word, .ranks = { 2, 1 }, .variants = PLAIN | ALLOC)
{
	uint8_t *memory = buffer(64);
	struct kcomm_key key;
	struct kcomm_mr *mr;

	OK(kcomm_mr_register_id(ep, memory + 2, 60, READ_WRITE, 1, &mr));
	OK(kcomm_mr_key(mr, &key));
	share(ranks - 1, &key, sizeof(key));
	for (uint64_t offset = 0; offset < 16; offset++) {
		for (int i = 0; i < 4; i++) {
			enum kcomm_type type = i % 2 ? KCOMM_U32 : KCOMM_U64;

			EQ(perform(OP(ATOMIC, .key = i / 2 ? &key : NULL, .peer = next, .region = 1,
				      .offset = offset, .type = type)),
			   (offset + 2) % width(type) ? -EINVAL : 0);
		}
	}
}

/* The owner uses the processor's own instruction, and the library's, in turn. */
static void all_add(void)
{
	const size_t each = scaled(3000, 300000) / 50 * 50, total = each * ranks;
	struct region region = share_region(0, 8, READ_WRITE);
	uint64_t *word = (uint64_t *)region.memory;
	uint8_t *seen = memset(buffer(total), 0, total);
	struct kcomm_req reqs[50] = { 0 };
	uint64_t old[COUNT(reqs)];

	if (rank == 0)
		*word = 0;
	meet();
	for (size_t done = 0; done < each; done += COUNT(reqs)) {
		for (size_t i = 0; i < COUNT(reqs); i++) {
			if (rank == 0 && i % 2)
				old[i] = __atomic_fetch_add(word, 1, __ATOMIC_RELAXED);
			else
				OK(kcomm_fetch_add(ep, &region.key, 0, 1, &old[i], &reqs[i]));
		}
		WAITALL(reqs, COUNT(reqs));
		for (size_t i = 0; i < COUNT(reqs); i++) {
			CHECK(old[i] < total);
			seen[old[i]]++;
		}
	}
	OK(kcomm_allreduce(kcomm_world(ep), seen, seen, total, KCOMM_U8, KCOMM_SUM));
	for (size_t i = 0; i < total; i++)
		EQ(seen[i], 1);
	if (rank == 0)
		EQ(*word, total);
}

CASE(all_add_to_one_word, .ranks = { 3 }, .variants = PLAIN | ALLOC, .flags = VM)
{
	all_add();
}

/* The owner, a neighbour that has the word mapped, and a rank on the network. */
CASE(three_ways_to_one_word, .ranks = { 3 }, .variants = ALLOC, .flags = NO_JOIN)
{
	join_both_ways();
	all_add();
	if (fabric())
		EQ(counted("portable_links") + counted("module_links") > 0, rank < 2);
}

CASE(floats_add_exactly_once, .ranks = { 3 }, .variants = PLAIN | ALLOC)
{
	struct region region = share_region(0, 8, READ_WRITE);
	struct kcomm_counter *added = new_counter();
	const int each = 20000;

	if (rank == 0)
		*(double *)region.memory = 0;
	meet();
	for (int i = 0; i < each; i++)
		POST(NULL, ATOMIC, .key = &region.key, .type = KCOMM_F64, .operand.f64 = 0.5,
		     .counter = added);
	OK(kcomm_counter_wait(added, each, FOREVER));
	meet_serving();
	if (rank == 0)
		CHECK(*(double *)region.memory == 0.5 * each * ranks);
}
