.PHONY: soak

DURATION ?= 30m
SEED ?= 1

soak: cluster ## Churn pods on real kubelets under seeded faults; DURATION=1m is the short run, SEED=N another
	@go run -buildvcs=false -ldflags '-s -w' ./test/soak -duration=$(DURATION) -seed=$(SEED)
