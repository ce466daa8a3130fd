/* The supervisor's answer to a request for its status. */
#pragma once

#include "base/json.h"

cJSON *status_of_daemon(bool shows_tokens);
