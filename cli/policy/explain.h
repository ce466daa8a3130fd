/* `config --explain`: each setting that is in force in the current folder, and where it is from. */
#pragma once

#include "base/error.h"

MUST_CHECK bool explain_settings(struct error *error);
