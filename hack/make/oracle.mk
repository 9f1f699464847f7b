.PHONY: oracle oracle-mutations

SEEDS ?= 1 2 3 4 5 6 7 8
ORACLE = go test -vet=off -count=1 -timeout=0 -v -ldflags '-s -w' ./internal/model/numa/oracle

# The managers read the gates of their process, so each seed gets one of its own, and -j runs them side by side.
oracle: $(addprefix oracle-seed-,$(SEEDS)) ## Compare the NUMA model with the kubelet's managers on a million pods

oracle-seed-%:
	$(ORACLE) -cpu=1 -run 'TestDecisions|TestLargeMachines|TestOrders' -seed=$* -decisions=125000 -large=12500 -bursts=250

oracle-mutations: ## Break the NUMA model one rule at a time, and check that the oracle objects
	$(ORACLE) -run TestMutations -mutate
