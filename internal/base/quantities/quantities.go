// Package quantities makes it safe to decode JSON whose quantities no API server has parsed.
package quantities

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/resource"
)

// errExponent is for a quantity such as 1e-999999999, which upstream's parser would take hours to round.
var errExponent = fmt.Errorf("%w, with an exponent of at most four digits", resource.ErrFormatWrong)

// Check fails if decoding the JSON would meet such a quantity. Only the type tells one from other text, such as the
// commit 1e23456, so where there is doubt it spoils each suspect in a copy, and has decode try that.
// It also passes on any other failure of decode, since a suspect may lie beyond it.
func Check(data []byte, decode func([]byte) error) error {
	var spoilt []byte
	for at, c := range data {
		if (c == 'e' || c == 'E') && isLongExponent(data[at+1:]) && isMantissa(data[:at]) {
			if spoilt == nil {
				spoilt = bytes.Clone(data)
			}
			spoilt[at] = 'x'
		}
	}
	if spoilt == nil {
		return nil
	}
	err := decode(spoilt)
	if errors.Is(err, resource.ErrFormatWrong) {
		return errExponent
	}
	return err
}

// Unmarshal is json.Unmarshal after Check.
func Unmarshal[T any](data []byte, into *T) error {
	if err := Check(data, func(spoilt []byte) error { return json.Unmarshal(spoilt, new(T)) }); err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

func isLongExponent(after []byte) bool {
	if len(after) > 0 && (after[0] == '-' || after[0] == '+') {
		after = after[1:]
	}
	rest := bytes.TrimLeft(after, "0123456789")
	// A quantity ends with its exponent, while the first part of a UID such as 12e45678-9abc goes on.
	return len(after)-len(rest) >= 5 && !bytes.HasPrefix(rest, []byte("-"))
}

// isMantissa is false within a word, and so within an escape such as \u00e9.
func isMantissa(before []byte) bool {
	rest := bytes.TrimRight(before, "0123456789.+-")
	return len(rest) == 0 || !isLetter(rest[len(rest)-1])
}

func isLetter(c byte) bool { return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' }
