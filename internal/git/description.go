package git

import (
	"strings"
	"time"
)

// Description is what a commit says of itself. Others wrote it, and no signature need vouch for it.
type Description struct {
	Hash, Branch, Subject, Body, Author string
	Time                                time.Time
}

// LastHead describes the commit that Head returned last, if it has returned any. It uses no network.
func (s *Source) LastHead() (Description, bool) {
	if last := s.lastHead.Load(); last != nil {
		return *last, true
	}
	return Description{}, false
}

func (c *Commit) describe() *Description {
	_, body := splitMessage(c.object.Message)
	return &Description{
		Hash:    c.Hash,
		Branch:  c.Branch,
		Subject: c.Subject,
		Body:    body,
		Author:  printable(c.object.Author.Name),
		Time:    c.Time,
	}
}

// splitMessage takes the first paragraph for the subject, as git does.
func splitMessage(message string) (subject, body string) {
	subject, body, _ = strings.Cut(strings.TrimSpace(strings.ReplaceAll(message, "\r\n", "\n")), "\n\n")
	return subject, strings.TrimSpace(body)
}
