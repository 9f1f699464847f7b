// Package snapshot saves what the plugin's commands read of a cluster to a file, and serves them from that file.
package snapshot

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/cli/withhold"
)

// headBytes is how far into a file its kind is looked for.
const headBytes = 100

const (
	kind = "snapshot." + names.Group
	// format changes when an older plugin would draw wrong answers from a newer file, or the other way round.
	format = 1
	// MaxBytes bounds the memory that a command needs, since it holds the whole file.
	MaxBytes = 512 << 20
)

var errTooLarge = fmt.Errorf("a snapshot holds at most %d MiB", MaxBytes>>20)

// File is a snapshot.
type File struct {
	// Kind comes first, so that even the start of a file tells what it is.
	Kind   string `json:"kind"`
	Format int    `json:"format"`
	// TakenAt is by the clock of the machine that took it, and ServerTime by the API server's.
	TakenAt    time.Time `json:"takenAt"`
	ServerTime time.Time `json:"serverTime"`
	// Context and Namespace are those of the kubeconfig that it was taken with.
	Context   string        `json:"context,omitempty"`
	Namespace string        `json:"namespace"`
	Salt      withhold.Salt `json:"salt"`
	// GuardAnswers tells, for the namespaces where that could be tried, whether the guard answered a dry run.
	GuardAnswers map[string]bool `json:"guardAnswers,omitempty"`
	// Resources are all that the cluster serves, whether or not their objects are saved.
	Resources []*Resource `json:"resources"`
}

// Resource is the objects of one resource in one version.
type Resource struct {
	API metav1.APIResource `json:"api"`
	// Whole tells that Items are all the objects. Otherwise they are those of Namespaces.
	Whole      bool              `json:"whole,omitempty"`
	Namespaces []string          `json:"namespaces,omitempty"`
	Items      []json.RawMessage `json:"items,omitempty"`
}

// looksLikeOne goes by the start of a file.
func looksLikeOne(data []byte) bool {
	return bytes.Contains(data[:min(len(data), headBytes)], []byte(`"`+kind+`"`))
}

// Read reads a file. Its errors name the path.
func Read(path string) (*File, error) {
	source, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	if info, err := source.Stat(); err == nil && info.Size() > MaxBytes {
		return nil, fmt.Errorf("%s is too large: %w", path, errTooLarge)
	}
	data, err := io.ReadAll(io.LimitReader(source, MaxBytes+1))
	if err != nil {
		return nil, err
	}
	f, err := decode(bytes.TrimPrefix(data, []byte("\ufeff")))
	if err != nil {
		return nil, fmt.Errorf("%s %w", path, err)
	}
	return f, nil
}

// decode returns errors that continue a sentence about the file.
func decode(data []byte) (*File, error) {
	if len(data) > MaxBytes {
		return nil, fmt.Errorf("is too large: %w", errTooLarge)
	}
	f := &File{}
	err := json.Unmarshal(data, f)
	syntax, unparsed := errors.AsType[*json.SyntaxError](err)
	switch {
	case len(bytes.TrimSpace(data)) == 0:
		return nil, errors.New("is empty")
	case f.Kind != kind && !looksLikeOne(data):
		return nil, errors.New("is not a snapshot; 'kubectl headroom snapshot FILE' saves one")
	case unparsed && syntax.Offset >= int64(len(data)):
		return nil, errors.New("is cut short; copy or save it again")
	case !unparsed && f.Format != format:
		return nil, fmt.Errorf("has format %d, and this plugin reads format %d; save it with this release", f.Format, format)
	case err != nil:
		return nil, fmt.Errorf("is damaged: %w", err)
	case f.TakenAt.IsZero() || len(f.Resources) == 0:
		return nil, errors.New("is damaged: it has no time or no resources")
	}
	return f, nil
}

// CheckTarget fails if saving to a path would replace anything but a snapshot.
func CheckTarget(path string) error {
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a regular file", path)
	}
	old, err := os.Open(path)
	if err != nil {
		return err
	}
	defer old.Close()
	start, err := io.ReadAll(io.LimitReader(old, headBytes))
	if err == nil && len(start) > 0 && !looksLikeOne(start) {
		return fmt.Errorf("%s exists and is not a snapshot, so it is left as it is", path)
	}
	return err
}

// Write saves the file so that only its owner may read it. The path holds either all of it, or what it held before.
func (f *File) Write(path string) error {
	data, err := json.Marshal(f)
	if err != nil {
		return err
	}
	if len(data) >= MaxBytes {
		return errTooLarge
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".snapshot-") // Its mode is 0600.
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(append(data, '\n'))
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}
