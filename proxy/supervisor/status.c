#include "proxy/supervisor/status.h"

#include <unistd.h>

#include "proxy/ipc/control.h"
#include "proxy/ipc/status.h"
#include "proxy/supervisor/audit_writer.h"
#include "proxy/supervisor/context.h"
#include "proxy/supervisor/ledger_queue.h"
#include "proxy/supervisor/metrics_listener.h"
#include "proxy/supervisor/sandboxes.h"
#include "proxy/supervisor/shared_listener.h"
#include "proxy/supervisor/worker_pool.h"

cJSON *status_of_daemon(bool shows_tokens)
{
    cJSON *status = must(cJSON_CreateObject());
    json_add_flag(status, "running", true);
    json_add_number(status, "pid", getpid());
    json_add_text(status, "version", VERSION);
    json_add_number(status, "protocol", CONTROL_PROTOCOL);
    json_add_text(status, "problem", NULL);
    json_add_number(status, "audit_lost", (int64_t)audit_log_lost());
    json_add_text(status, "ledger_problem", ledger_queue_problem());
    worker_pool_describe(status);
    shared_describe(status);
    json_add_flag(status, "listen_tls", supervisor.snapshot->config->listen_tls.is_on);
    metrics_listener_describe(status);
    status_add_credentials(status, supervisor.snapshot->config, &supervisor.snapshot->keyring,
                           token_store_find(supervisor.tokens, SHARED_HOLDER), shows_tokens);
    sandboxes_describe(status);
    return status;
}
