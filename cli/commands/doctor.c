#include "cli/doctor/doctor.h"

#include "cli/commands/commands.h"

const struct command doctor_command = {
    "doctor",
    .summary = "Check the installation, and prove the boundary from inside a sandbox",
    .example = "hermes-egress doctor --image python:3",
    .flags =
        (const struct flag[]){
            {"--image", NULL, "IMAGE", "the image to try; nothing is pulled"},
            {"--json", .help = "print JSON"},
            {0},
        },
    .run = doctor_run,
};
