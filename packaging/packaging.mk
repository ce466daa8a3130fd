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
             $(foreach file,$(DOCUMENTS),$(file):share/doc/hermes-egress/$(file))

ROFF = awk -f packaging/roff.awk -v version=$(VERSION)

.PHONY: install uninstall deb
.DELETE_ON_ERROR:

all: $(addprefix $(DESCRIBED)/,hermes-egress.1 egress.yaml.5 \
                               completion.bash completion.zsh completion.fish)

$(DESCRIBED)/describe: $(DESCRIBED)/describe.o $(BUILD)/libegress.a
	@$(CC) $(CFLAGS) $(SANITIZE) -pie $(LDFLAGS) -o $@ $^ $(LIBS)

$(DESCRIBED)/completion.%: packaging/completion.% $(DESCRIBED)/describe
	@$(DESCRIBED)/describe $* <$< >$@

$(DESCRIBED)/hermes-egress.md: packaging/hermes-egress.md docs/commands.md $(DESCRIBED)/describe
	@$(DESCRIBED)/describe markdown <$< >$@
	@sed -n '/^| Exit code/,/^Otherwise/p' docs/commands.md >>$@

$(DESCRIBED)/hermes-egress.1: $(DESCRIBED)/hermes-egress.md packaging/roff.awk
	@$(ROFF) -v name=hermes-egress -v section=1 -v also='egress.yaml 5' \
	    -v summary='let sandboxes use API keys without holding them' $< >$@

$(DESCRIBED)/egress.yaml.5: docs/configuration.md packaging/roff.awk Makefile
	@mkdir -p $(@D)
	@$(ROFF) -v name=egress.yaml -v section=5 -v also='hermes-egress 1' \
	    -v summary='the configuration and state of hermes-egress' $< >$@

install: all
	@install -D -m 755 $(BUILD)/hermes-egress "$(ROOT)/bin/hermes-egress"
	@ln -sf hermes-egress "$(ROOT)/bin/hermes-egress-docker"
	@install -D -m 755 $(BUILD)/hermes-egress-helper \
	    "$(ROOT)/libexec/hermes-egress/hermes-egress-helper"
	@set -e; for file in $(DATA_FILES); do \
	    install -D -m 644 "$${file%:*}" "$(ROOT)/$${file#*:}"; done
	@sed 's|@PREFIX@|$(PREFIX)|' packaging/hermes-egress.service | \
	    install -D -m 644 /dev/stdin "$(ROOT)/$(UNIT)"
	@echo "Installed in $(ROOT)."
	@[ -n "$(DESTDIR)" ] || case ":$$PATH:" in *":$(PREFIX)/bin:"*) ;; \
	    *) echo "Add $(PREFIX)/bin to your PATH." ;; esac

uninstall:
	@rm -f "$(ROOT)/bin/hermes-egress" "$(ROOT)/bin/hermes-egress-docker" "$(ROOT)/$(UNIT)"
	@set -e; for file in $(DATA_FILES); do rm -f "$(ROOT)/$${file#*:}"; done
	@rm -rf "$(ROOT)/libexec/hermes-egress" "$(ROOT)/share/doc/hermes-egress"
	@echo "Removed from $(ROOT). Each user's config, CA and tokens are kept."

deb: all
	@MAKE='$(MAKE)' packaging/deb.sh $(VERSION) "$(DEB_FOLDER)"
