// Package relay lets the agent read a kubelet without seeing its root directory.
//
// The checkpoints lie beside the kubelet's credentials and are replaced by rename, so no mount can show the one
// and hide the other. Only the relay has that directory. It holds no token, opens no port, and takes requests that
// are two bytes long and can name nothing but a rootdir.Entry.
package relay

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"io/fs"

	"headroom.internal/headroom/internal/agent/rootdir"
)

// A request is an operation and an entry. Each has a connection of its own.
type request struct {
	Operation operation
	Entry     rootdir.Entry
}

// An operation says what follows the answer's header.
type operation byte

const (
	opStat     operation = iota // nothing
	opOpen                      // the file
	opDial                      // the socket's traffic, both ways
	opWatch                     // a byte for each change
	opSettings                  // a kubelet.Config as JSON
)

// A header starts every answer, after its own length.
type header struct {
	Failure *failure      `json:"failure,omitempty"`
	Stamp   rootdir.Stamp `json:"stamp,omitzero"`
}

// A failure is an error on the relay's side.
type failure struct {
	Message string `json:"message"`
	Missing bool   `json:"missing,omitempty"`
}

func (f *failure) Error() string {
	return f.Message
}

func (f *failure) Is(target error) bool {
	return f.Missing && target == fs.ErrNotExist
}

// writeHeader returns cause, unless writing fails too.
func writeHeader(w io.Writer, stamp rootdir.Stamp, cause error) error {
	h := header{Stamp: stamp}
	if cause != nil {
		h.Failure = &failure{Message: cause.Error(), Missing: errors.Is(cause, fs.ErrNotExist)}
	}
	data, err := json.Marshal(h)
	if err != nil {
		return err
	}
	_, err = w.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(data))), data...))
	return errors.Join(cause, err)
}

// readHeader reads no further than the header's end.
func readHeader(r io.Reader) (h header, err error) {
	var length uint32
	if err := binary.Read(r, binary.BigEndian, &length); err != nil {
		return h, err
	}
	data, err := io.ReadAll(io.LimitReader(r, int64(length)))
	if err != nil {
		return h, err
	}
	err = json.Unmarshal(data, &h)
	return h, err
}
