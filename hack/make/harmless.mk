.PHONY: harmless

STORIES ?= 21
SEED ?= 1

harmless: cluster ## Play random stories under the stock scheduler and Headroom, and compare; STORIES=200 is the long run
	@go run -buildvcs=false -ldflags '-s -w' ./test/harmless -stories=$(STORIES) -seed=$(SEED) \
		$(if $(STORY),-story=$(STORY)) $(if $(PREBUILT),-programs=$(PREBUILT))
