package answer

// Place is a node and, where they are known, the IDs of some of its NUMA zones.
type Place struct {
	Node  string `json:"node"`
	Zones []int  `json:"zones,omitempty"`
}

// Room is where a held pod would run if some other pods were moved.
type Room struct {
	Place `json:",inline"`
	// Moves are in the order in which to make them.
	Moves List[Move] `json:"moves"`
}

// Move is a pod to evict, and where its replacement would land.
type Move struct {
	Pod Ref `json:"pod"`
	// Owner is the pod's topmost owner.
	Owner *Ref  `json:"owner"`
	From  Place `json:"from"`
	To    Place `json:"to"`
}
