.PHONY: bench bench-turnover bench-packing footprint fuzz

BENCH = go run -buildvcs=false ./test/bench
# $(call option,flag,VARIABLE) leaves the default to the program.
option = $(if $($(2)),-$(1)='$($(2))')

bench: ## Compare the scheduler's cost with stock (WORKLOADS, NODES, ZONES, RESIDENTS, PODS, ROUNDS, PROFILES=DIR, CHART=FILE)
	$(strip $(BENCH) $(call option,nodes,NODES) $(call option,zones,ZONES) $(call option,workloads,WORKLOADS) \
		$(call option,residents,RESIDENTS) $(call option,pods,PODS) $(call option,rounds,ROUNDS) \
		$(call option,profiles,PROFILES) $(call option,chart,CHART))

bench-turnover: cluster ## Time how soon a waiting pod follows one that has ended, on real kubelets, beside stock (PODS)
	$(strip $(BENCH) -turnover $(call option,pods,PODS))

bench-packing: ## Compare ZonePacking with the stock scores on generated traces and on TRACE=DIR (SEEDS, ORDERS, CHART=FILE)
	$(strip go run -buildvcs=false ./test/packing $(call option,trace,TRACE) $(call option,seeds,SEEDS) \
		$(call option,orders,ORDERS) -chart='$(or $(CHART),docs/packing.svg)')

footprint: ## Measure the memory of the scheduler and the guard with NODES nodes of 30 pods, for the manifests' requests
	$(BENCH) -footprint -nodes='$(or $(NODES),100 1000 5000)'

FUZZTIME ?= 10s
FUZZ_PACKAGES = $(sort $(dir $(shell grep -rl --include='*_test.go' '^func Fuzz' cmd internal pkg test)))

# `go test -fuzz` would compile all of Kubernetes again to instrument it, so this instruments our own packages alone.
# Shrinking each new input for the default minute would leave no time to look for more.
fuzz: ## Run each fuzz test for FUZZTIME; an input that fails is kept in its package's testdata
	@failed=; for package in $(FUZZ_PACKAGES); do \
		binary="$(CURDIR)/bin/fuzz/$${package}fuzz.test"; \
		go test -c -vet=off -gcflags='headroom.internal/...=-d=libfuzzer' -ldflags='-s -w' -o "$$binary" ./$$package || exit; \
		for target in $$("$$binary" -test.list '^Fuzz'); do \
			echo "== $$package$$target"; \
			(cd $$package && "$$binary" -test.run '^$$' -test.fuzz "^$$target\$$" -test.fuzztime $(FUZZTIME) \
				-test.fuzzminimizetime 20x -test.fuzzcachedir "$$binary.corpus" $(FUZZFLAGS)) || failed="$$failed $$package$$target"; \
		done; \
	done; \
	[ -z "$$failed" ] || { echo "Failed:$$failed" >&2; exit 1; }
