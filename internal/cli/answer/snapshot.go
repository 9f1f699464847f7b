package answer

import "time"

// Snapshot is the answer of "snapshot".
type Snapshot struct {
	Header  `json:",inline"`
	File    string    `json:"file"`
	TakenAt time.Time `json:"takenAt"`
	// Objects is how many were saved.
	Objects int `json:"objects"`
}
