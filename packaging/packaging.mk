# `make install`, `make uninstall` and `make deb`, and the man pages and completions that they carry.

PREFIX ?= /usr/local
# zsh and dash leave the tilde of PREFIX=~/.local as it is.
override PREFIX := $(patsubst ~/%,$(HOME)/%,$(PREFIX))

# Below PREFIX. systemd searches this one under /usr, /usr/local and ~/.local alike.
UNIT_FOLDER ?= share/systemd/user
ZSH_FOLDER  ?= share/zsh/site-functions
DEB_FOLDER  ?= $(BUILD)

DESCRIBED := $(BUILD)/packaging
ROOT       = $(DESTDIR)$(PREFIX)
DOCUMENTS := README.md CONTRIBUTING.md SECURITY.md LICENSE egress.example.yaml $(wildcard docs/*.md docs/*.svg)
UNIT       = $(UNIT_FOLDER)/hermes-egress.service

# SOURCE:PLACE
DATA_FILES = $(DESCRIBED)/hermes-egress.1:share/man/man1/hermes-egress.1 \
             $(DESCRIBED)/egress.yaml.5:share/man/man5/egress.yaml.5 \
             $(DESCRIBED)/completion.bash:share/bash-completion/completions/hermes-egress \
             $(DESCRIBED)/completion.zsh:$(ZSH_FOLDER)/_hermes-egress \
             $(DESCRIBED)/completion.fish:share/fish/vendor_completions.d/hermes-egress.fish \
             packaging/hermes-egress.service:$(UNIT) \
             packaging/apparmor.profile:libexec/hermes-egress/apparmor.profile \
             $(foreach file,$(ADAPTERS),$(file):libexec/hermes-egress/$(file)) \
             $(foreach file,$(DOCUMENTS),$(file):share/doc/hermes-egress/$(file))

ROFF = awk -f packaging/roff.awk -v version=$(VERSION)

.PHONY: install uninstall deb
.DELETE_ON_ERROR:

all: $(BUILD)/apparmor.profile
all: $(addprefix $(DESCRIBED)/,hermes-egress.1 egress.yaml.5 \
                               completion.bash completion.zsh completion.fish)

$(DESCRIBED)/describe: $(DESCRIBED)/describe.o $(BUILD)/libegress.a
	@$(CC) $(CFLAGS) $(SANITIZE) -pie $(LDFLAGS) -o $@ $^ $(LIBS)

$(DESCRIBED)/completion.%: packaging/completion.% $(DESCRIBED)/describe
	@$(EMULATOR) $(DESCRIBED)/describe $* <$< >$@

$(DESCRIBED)/hermes-egress.md: packaging/hermes-egress.md docs/commands.md $(DESCRIBED)/describe
	@$(EMULATOR) $(DESCRIBED)/describe markdown <$< >$@
	@sed -n '/^| Exit code/,/^Otherwise/p' docs/commands.md >>$@

$(DESCRIBED)/hermes-egress.1: $(DESCRIBED)/hermes-egress.md packaging/roff.awk
	@$(ROFF) -v name=hermes-egress -v section=1 -v also='egress.yaml 5' \
	    -v summary='let sandboxes use API keys without holding them' $< >$@

$(DESCRIBED)/egress.yaml.5: docs/configuration.md packaging/roff.awk Makefile
	@mkdir -p $(@D)
	@$(ROFF) -v name=egress.yaml -v section=5 -v also='hermes-egress 1' \
	    -v summary='the configuration and state of hermes-egress' $< >$@

$(BUILD)/apparmor.profile: packaging/apparmor.profile
	@mkdir -p $(@D)
	@sed 's|@FOLDER@|'"$$(cd $(@D) && pwd -P)"'|' $< >$@

# The install program of macOS makes no folders.
PLACE := place() { mkdir -p "$$(dirname "$$3")" && install -m "$$1" "$$2" "$$3"; }; umask 022; place
OWN_FOLDER = $(ROOT)/libexec/hermes-egress

# A helper that was built for another machine is brought up to date.
install: all $(wildcard $(BUILD)/hermes-egress-helper-*)
	@$(PLACE) 755 $(BUILD)/hermes-egress "$(ROOT)/bin/hermes-egress"
	@ln -sf hermes-egress "$(ROOT)/bin/hermes-egress-docker"
	@rm -f "$(OWN_FOLDER)"/hermes-egress-helper-*
	@set -e; for file in $(BUILD)/hermes-egress-bridge $(BUILD)/hermes-egress-helper*; do \
	    $(PLACE) 755 "$$file" "$(OWN_FOLDER)/$${file##*/}"; done
	@set -e; for file in $(DATA_FILES); do $(PLACE) 644 "$${file%:*}" "$(ROOT)/$${file#*:}"; done
	@sed -i.old 's|@PREFIX@|$(PREFIX)|; s|@FOLDER@|$(PREFIX)/libexec/hermes-egress|' \
	    "$(ROOT)/$(UNIT)" "$(OWN_FOLDER)/apparmor.profile"
	@rm "$(ROOT)/$(UNIT).old" "$(OWN_FOLDER)/apparmor.profile.old"
	@echo "Installed in $(ROOT)."
	@[ -n "$(DESTDIR)" ] || case ":$$PATH:" in *":$(PREFIX)/bin:"*) ;; \
	    *) echo "Add $(PREFIX)/bin to your PATH." ;; esac

uninstall:
	@rm -f "$(ROOT)/bin/hermes-egress" "$(ROOT)/bin/hermes-egress-docker" "$(ROOT)/$(UNIT)"
	@set -e; for file in $(DATA_FILES); do rm -f "$(ROOT)/$${file#*:}"; done
	@rm -rf "$(ROOT)/libexec/hermes-egress" "$(ROOT)/share/doc/hermes-egress"
	@echo "Removed from $(ROOT). Each user's config, CA and tokens are kept."

deb: all $(if $(ZIG)$(wildcard build/debian-aarch64),helpers)
	@[ -e $(BUILD)/hermes-egress-helper-aarch64 ] || \
	    echo "The package gets only this machine's helper. For both, run scripts/cross.sh first."
	@MAKE='$(MAKE)' packaging/deb.sh $(VERSION) "$(DEB_FOLDER)"
