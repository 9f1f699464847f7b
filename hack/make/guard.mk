.PHONY: test-rollouts bench-guard

ROLLOUTS ?= 200
SEED ?= 1

test-rollouts: cluster ## Check the guard's forecasts against real controllers (ROLLOUTS=200 SEED=1)
	$(GO_TEST) -v ./test/integration -run '^TestGuardForecastsRandomRollouts$$' -rollouts=$(ROLLOUTS) -rollout-seed=$(SEED)

bench-guard: ## Time the guard's answers in a namespace of 10,000 pods
	go test -vet=off ./internal/guard/... -run '^$$' -bench Review -benchtime 1000x
