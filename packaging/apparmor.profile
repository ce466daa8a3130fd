# Lets hermes-egress' helper, and the bubblewrap that it starts, make user namespaces where AppArmor
# restricts them, as on Ubuntu 24.04. Any user can then get one through the helper.
abi <abi/4.0>,
include <tunables/global>

profile hermes-egress-helper "@FOLDER@/hermes-egress-helper" flags=(unconfined) {
  userns,
}
