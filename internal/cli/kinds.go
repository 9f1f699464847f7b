package cli

import (
	"os"

	"github.com/spf13/cobra"

	"headroom.internal/headroom/internal/model/kinds"
	"headroom.internal/headroom/internal/state/kindsfile"
)

const kindsVariable = "HEADROOM_KINDS"

// kindsFlag adds --kinds to a command, and returns the function that gives the descriptions.
func kindsFlag(cmd *cobra.Command) func() (*kinds.Catalog, error) {
	path := cmd.Flags().String("kinds", "", "File that describes more kinds of custom resource; the default is $"+kindsVariable)
	cobra.CheckErr(cmd.MarkFlagFilename("kinds", "yaml", "yml", "json"))
	return func() (*kinds.Catalog, error) {
		if cmd.Flags().Changed("kinds") {
			return kindsfile.Read(*path)
		}
		return defaultKinds()
	}
}

func defaultKinds() (*kinds.Catalog, error) { return kindsfile.Read(os.Getenv(kindsVariable)) }
