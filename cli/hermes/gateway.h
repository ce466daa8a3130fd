/* Reads gateway_state.json, in which a running Hermes gateway lists the profiles that it serves. */
#pragma once

#include "base/json.h"

/* NULL if no gateway was started from that home, or if it has ended. */
cJSON *gateway_load(const char *home);

/* A gateway reads which engine to call once, so one that runs now has to be started again. This
 * notes that in the state, and gateway_is_outdated() then holds for as long as it runs. */
MUST_CHECK bool gateway_note_outdated(const char *home, const cJSON *gateway, struct error *error);
bool gateway_is_outdated(const char *home, const cJSON *gateway);
