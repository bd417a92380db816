package state

func (r Request) steerAdoption(current *State) (Change, error) {
	switch r.Kind {
	case RequestAdoptUndo:
		return current.UndoAdoption()
	case RequestAdoptFinish:
		return current.FinishAdoption()
	default:
		return current.Adopt(r.Hosts)
	}
}

// AgainstAdoption says why the request does not fit the adoption that the state has, or lacks.
func (r Request) AgainstAdoption(current *State) error {
	if !r.Kind.SteersAdoption() {
		return current.AdoptionForbids(r)
	}
	_, err := r.steerAdoption(current)
	return err
}
