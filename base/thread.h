/* Starts a thread that gets no signal. */
#pragma once

#include <pthread.h>

#include "base/core.h"

MUST_CHECK bool thread_start(pthread_t *thread, void *(*run)(void *argument), void *argument);
