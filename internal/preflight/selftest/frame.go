package selftest

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"strconv"
)

// Launchers tag, buffer and interleave output, and sometimes cut a line in two. So a message travels
// in short frames that carry a checksum, may stand anywhere in a line, and are each sent twice:
//
//	@gotuner:MESSAGE:INDEX:COUNT:BASE64:CRC@
const (
	frameStart  = "@gotuner:"
	frameFields = 5
	// payloadBytes keeps a frame under 512 bytes, which any POSIX pipe takes in one piece.
	payloadBytes = 300
	// maxFrames bounds the memory that one frame can make the assembler reserve.
	maxFrames = 1000
	copies    = 2
)

// A frame is one part of a message.
type frame struct {
	message      string // the message's ID
	index, count int
	payload      []byte
}

func (f frame) String() string {
	payload := base64.RawStdEncoding.EncodeToString(f.payload)
	body := fmt.Appendf(nil, "%s:%d:%d:%s", f.message, f.index, f.count, payload)
	return fmt.Sprintf("%s%s:%08x@", frameStart, body, crc32.ChecksumIEEE(body))
}

// parseFrame reads the text after a frameStart. It returns false if the frame is damaged.
func parseFrame(text []byte) (frame, bool) {
	text, _, _ = bytes.Cut(text, []byte("@"))
	fields := bytes.Split(text, []byte(":"))
	if len(fields) != frameFields {
		return frame{}, false
	}
	body := text[:bytes.LastIndexByte(text, ':')]
	checksum, err := strconv.ParseUint(string(fields[4]), 16, 32)
	if err != nil || uint32(checksum) != crc32.ChecksumIEEE(body) {
		return frame{}, false
	}
	// The checksum shows that the fields are as String wrote them, so they parse.
	f := frame{message: string(fields[0])}
	f.index, _ = strconv.Atoi(string(fields[1]))
	f.count, _ = strconv.Atoi(string(fields[2]))
	f.payload, _ = base64.RawStdEncoding.AppendDecode(nil, fields[3])
	return f, 0 <= f.index && f.index < f.count && f.count <= maxFrames
}

// writeMessage sends a message under an ID that no other message has.
func writeMessage(w io.Writer, id string, message []byte) error {
	payloads := slices.Collect(slices.Chunk(message, payloadBytes))
	for range copies {
		for index, payload := range payloads {
			f := frame{message: id, index: index, count: len(payloads), payload: payload}
			if _, err := fmt.Fprintln(w, f); err != nil {
				return err
			}
		}
	}
	return nil
}

// An assembler puts messages together from frames in any order.
type assembler struct {
	pending map[string]*partialMessage
}

type partialMessage struct {
	payloads [][]byte // nil once the message was delivered
	missing  int
}

// scan calls deliver for each message that a line completes, and reports whether the line holds any frame.
func (a *assembler) scan(line []byte, deliver func(message []byte)) bool {
	pieces := bytes.Split(line, []byte(frameStart))
	for _, piece := range pieces[1:] {
		f, ok := parseFrame(piece)
		if !ok {
			continue
		}
		if message := a.add(f); message != nil {
			deliver(message)
		}
	}
	return len(pieces) > 1
}

// add returns the message if the frame was the last one missing, and otherwise nil.
func (a *assembler) add(f frame) []byte {
	if a.pending == nil {
		a.pending = map[string]*partialMessage{}
	}
	m := a.pending[f.message]
	if m == nil {
		m = &partialMessage{payloads: make([][]byte, f.count), missing: f.count}
		a.pending[f.message] = m
	}
	isNew := f.index < len(m.payloads) && m.payloads[f.index] == nil
	if !isNew {
		return nil
	}
	m.payloads[f.index] = f.payload
	m.missing--
	if m.missing > 0 {
		return nil
	}
	message := bytes.Join(m.payloads, nil)
	m.payloads = nil
	return message
}
