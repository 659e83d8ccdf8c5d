# SPDX-License-Identifier: MIT
MAN_CALLS = \
	docs/man/kcomm_alloc.3 \
	docs/man/kcomm_am_register.3 \
	docs/man/kcomm_coll_post.3 \
	docs/man/kcomm_counter_create.3 \
	docs/man/kcomm_cq_create.3 \
	docs/man/kcomm_device_open.3 \
	docs/man/kcomm_group_create.3 \
	docs/man/kcomm_init.3 \
	docs/man/kcomm_last_error.3 \
	docs/man/kcomm_mr_register.3 \
	docs/man/kcomm_open.3 \
	docs/man/kcomm_post.3 \
	docs/man/kcomm_progress.3 \
	docs/man/kcomm_put.3 \
	docs/man/kcomm_send.3 \
	docs/man/kcomm_stat.3 \
	docs/man/kcomm_wait.3
MAN_PAGES = \
	docs/man/kcomm-bench.1 \
	docs/man/kcomm-run.1 \
	docs/man/kcommctl.1 \
	$(MAN_CALLS) \
	docs/man/kcomm.7
MAN_FACTS = $(srcdir)/include/kcomm.h $(srcdir)/lib/util/settings.c

SUFFIXES = .scd
.scd:
	$(AM_V_GEN)$(MKDIR_P) docs/man && \
		$(AWK) -f $(srcdir)/docs/man/expand.awk $(MAN_FACTS) $< >$@.in && \
		$(SCDOC) <$@.in >$@.out && mv $@.out $@ && rm $@.in

$(MAN_PAGES): $(srcdir)/docs/man/expand.awk $(MAN_FACTS)
CLEANFILES += $(MAN_PAGES)

# Sets names to the other functions that $$page describes.
MAN_ALIASES = names=$$(sed -n '/^. NAME/,/ - /p' $(srcdir)/$$page.scd | grep -o 'kcomm_[a-z_]*' | sed 1d)

.PHONY: install-man-links uninstall-man-links dist-no-man-pages
install-man-links: install-man
	$(AM_V_at)for page in $(MAN_CALLS); do $(MAN_ALIASES); for name in $$names; do \
		ln -sf $${page##*/} "$(DESTDIR)$(man3dir)/$$name.3" || exit; done; done

uninstall-man-links:
	$(AM_V_at)for page in $(MAN_CALLS); do $(MAN_ALIASES); for name in $$names; do \
		rm -f "$(DESTDIR)$(man3dir)/$$name.3" || exit; done; done

# The tarball takes the whole docs folder, the build folder's too.
dist-hook: dist-no-man-pages
dist-no-man-pages:
	cd $(distdir) && rm -f $(MAN_PAGES)

if HAVE_SCDOC
man_MANS = $(MAN_PAGES)
install-data-hook: install-man-links
uninstall-hook: uninstall-man-links
endif
