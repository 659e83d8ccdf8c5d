/* SPDX-License-Identifier: MIT */
/* The API's constants as the header spells them, for errors. Each takes any value. */
#ifndef KC_UTIL_NAMES_H
#define KC_UTIL_NAMES_H

const char *kc_type_name(unsigned type);
const char *kc_atomic_name(unsigned atomic);
const char *kc_reduction_name(unsigned reduction);
/* Of the lowest of an op's flags. */
const char *kc_flag_name(unsigned flags);

#endif
