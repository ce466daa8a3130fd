/* The paths of the host that mounts are judged against. Each function adds absolute paths to a
 * list, each followed by what it is, in words for a refusal. */
#pragma once

#include "config/config.h"

/* Hermes mounts such a file for the skill that asks for it. */
#define SKILL_LOGIN "a login of one of Hermes' skills"

/* What no sandbox may read. */
void sensitive_list_secrets(const struct config *config, struct strvec *list);

/* What the host runs or believes, so that no sandbox may change it. */
void sensitive_list_trusted(const struct config *config, const char *engine, struct strvec *list);
