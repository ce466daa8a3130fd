/* The sandbox's end of the stream link. It accepts the sandbox's connections, and forwards each
 * over the stream. */
#pragma once

#include "sandbox-glue/link/control_messages.h"

/* Starts the stream on standard input and output. */
MUST_CHECK bool forwarder_begin(struct control_messages *control);

/* Takes the proxy's socket, and opens the transparent listeners that the worker wants, once it has
 * said which. Without a network of our own there is no DNS to lead to them, so only host ports are
 * opened. */
MUST_CHECK bool forwarder_open(bool owns_network, void (*on_message)(struct bytes message));
void forwarder_serve_proxy(int proxy);

/* As mux_turn(), with one descriptor of the caller's. `on_message` gets the messages that are not
 * for the forwarder. */
MUST_CHECK bool forwarder_turn(int own, int timeout, void (*on_message)(struct bytes message));
