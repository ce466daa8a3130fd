/* `allow --review`: the hosts that were denied lately, and still would be. */
#pragma once

#include "base/error.h"
#include "base/strvec.h"

/* On a terminal, asks about each and lists those that were picked. Otherwise just prints them. */
MUST_CHECK bool allow_review(bool wants_json, struct strvec *whole, struct strvec *read_only,
                             struct error *error);
