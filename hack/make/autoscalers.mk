.PHONY: test-autoscalers

test-autoscalers: cluster ## Have Karpenter's and Cluster Autoscaler's own code judge the requests for nodes
	cd test/autoscalers && $(GO_TEST) -parallel=7 .
