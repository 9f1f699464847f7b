package cli

import (
	"github.com/spf13/cobra"

	"headroom.internal/headroom/internal/cli/answer"
)

func pinningFlag(*cobra.Command) func(*answer.Fit) { return func(*answer.Fit) {} }
