# SPDX-License-Identifier: MIT
completiondir = $(datadir)/bash-completion/completions
dist_completion_DATA = \
	tools/completion/kcomm-bench.bash \
	tools/completion/kcomm-run.bash \
	tools/completion/kcommctl.bash
