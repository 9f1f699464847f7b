package render

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"

	"sigs.k8s.io/yaml"
)

// JSON writes an answer as JSON.
func JSON[A any](out io.Writer, answer A) error {
	data, err := json.MarshalIndent(answer, "", "  ")
	if err != nil {
		return err
	}
	_, err = out.Write(append(escapeSteering(data), '\n'))
	return err
}

// YAML writes an answer as YAML.
func YAML[A any](out io.Writer, answer A) error {
	data, err := json.Marshal(answer)
	if err != nil {
		return err
	}
	if data, err = yaml.JSONToYAML(escapeSteering(data)); err != nil {
		return err
	}
	_, err = out.Write(escapeSteering(data))
	return err
}

// escapeSteering escapes what the encoders let through, such as C1 controls and marks that reverse the text.
// In their output these can occur only inside strings.
func escapeSteering(data []byte) []byte {
	escaped := bytes.NewBuffer(make([]byte, 0, len(data)+1))
	for _, r := range string(data) {
		if r != '\n' && steers(r) {
			fmt.Fprintf(escaped, `\u%04x`, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.Bytes()
}
