// Package checkpoint reads the files in which kubelets 1.34 to 1.37 record what they have handed out.
// Upstream's own readers are of no use here: they depend on the process's feature gates, and may write.
package checkpoint

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"headroom.internal/headroom/internal/agent/rootdir"
)

// maxBytes is far above any real checkpoint, and keeps a runaway file from exhausting the agent's memory.
const maxBytes = 16 << 20

// State is the content of the checkpoints. Each may still name pods that have ended. A missing file leaves its part zero.
type State struct {
	// Admitted are pods whose admission had succeeded before the other files were read.
	Admitted sets.Set[types.UID]
	CPU      CPU
	Memory   Memory
	Devices  Devices
}

// Holds tells whether any manager has an entry for a pod.
func (s State) Holds(uid types.UID) bool {
	return !s.CPU.Pods[uid].IsEmpty() || len(s.Memory.Pods[uid]) > 0 || len(s.Devices.Pods[uid]) > 0
}

// Read parses every checkpoint.
func Read(ctx context.Context, dir rootdir.Dir) (state State, err error) {
	// The kubelet writes this file last, so a pod found in it is complete in whatever is read afterwards.
	if state.Admitted, err = read(ctx, dir, rootdir.AdmittedPods, parseAdmitted); err != nil {
		return State{}, err
	}
	if state.CPU, err = read(ctx, dir, rootdir.CPUState, parseCPU); err != nil {
		return State{}, err
	}
	if state.Memory, err = read(ctx, dir, rootdir.MemoryState, parseMemory); err != nil {
		return State{}, err
	}
	if state.Devices, err = read(ctx, dir, rootdir.DeviceState, parseDevices); err != nil {
		return State{}, err
	}
	return state, nil
}

func read[T any](ctx context.Context, dir rootdir.Dir, entry rootdir.Entry, parse func([]byte) (T, error)) (content T, err error) {
	file, err := dir.Open(ctx, entry)
	if errors.Is(err, fs.ErrNotExist) {
		return content, nil
	} else if err != nil {
		return content, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	if err != nil {
		return content, err
	}
	if len(data) > maxBytes {
		return content, fmt.Errorf("checkpoint %s is larger than %d MiB", entry, maxBytes>>20)
	}
	if content, err = parse(data); err != nil {
		return content, fmt.Errorf("checkpoint %s: %w", entry, err)
	}
	return content, nil
}

// unwrap decodes the JSON string in "data" where there is one, and else the file itself.
// From 1.37 the CPU and memory files keep their top-level fields only for the sake of a downgrade.
func unwrap[T any](file []byte, into *T) error {
	var envelope struct {
		Data string `json:"data"`
	}
	if err := json.Unmarshal(file, &envelope); err != nil {
		return err
	}
	if envelope.Data != "" {
		file = []byte(envelope.Data)
	}
	return json.Unmarshal(file, into)
}

func parseAdmitted(data []byte) (sets.Set[types.UID], error) {
	var file struct {
		Entries map[types.UID]struct{} `json:"entries"`
	}
	if err := unwrap(data, &file); err != nil {
		return nil, err
	}
	return sets.KeySet(file.Entries), nil
}
