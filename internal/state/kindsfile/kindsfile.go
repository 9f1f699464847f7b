// Package kindsfile reads a user's descriptions of custom kinds from disk.
package kindsfile

import (
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"headroom.internal/headroom/internal/model/kinds"
)

// Read returns the built-in kinds with those of the file. The path may be empty.
func Read(path string) (*kinds.Catalog, error) {
	if path == "" {
		return kinds.Builtin(), nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), kinds.MaxFileBytes+1))
	if err != nil {
		return nil, err
	}
	catalog, err := kinds.Builtin().With(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return catalog, nil
}
