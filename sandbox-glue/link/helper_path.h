/* Finds hermes-egress-helper, the static program that we put into every sandbox. */
#pragma once

#include "base/error.h"

char *helper_find(struct error *error);
