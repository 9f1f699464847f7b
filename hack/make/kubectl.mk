.PHONY: bench-kubectl

bench-kubectl: ## Measure the kubectl plugin's memory, from 50 to 5,000 nodes
	go test -vet=off -run '^$$' -bench Memory -benchtime 1x ./internal/cli
