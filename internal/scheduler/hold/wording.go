package hold

import (
	"time"
)

// LongestKept is how long a held pod's message keeps amounts that may have changed since.
const LongestKept = 5 * time.Minute

// Wording is the message of one held pod. Each new text costs a write of the pod's status and an Event,
// so the text is kept until its meaning changes or it is LongestKept old.
type Wording[Meaning comparable] struct {
	meaning Meaning
	text    string
	written time.Time
}

// Text returns the message, and calls write for a new one if that is due. It reports whether the text has changed.
func (w *Wording[Meaning]) Text(meaning Meaning, now time.Time, write func() string) (text string, changed bool) {
	if meaning == w.meaning && now.Sub(w.written) < LongestKept {
		return w.text, false
	}
	last := w.text
	w.meaning, w.text, w.written = meaning, write(), now
	return w.text, w.text != last
}
