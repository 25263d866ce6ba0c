package selftest

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"hash/crc32"
	"io"
	"strconv"
)

// Launchers tag, buffer and interleave output, and sometimes cut a line in two. So a message travels
// in short frames that carry a checksum, may stand anywhere in a line, and are each sent twice:
//
//	@gotuner:MESSAGE:INDEX:COUNT:BASE64:CRC@
const (
	frameStart   = "@gotuner:"
	payloadBytes = 300
	maxFrames    = 1000
)

// writeMessage sends a message under an ID that no other message has.
func writeMessage(w io.Writer, id string, message []byte) error {
	count := (len(message) + payloadBytes - 1) / payloadBytes
	for i := range 2 * count {
		index := i % count
		payload := message[index*payloadBytes : min((index+1)*payloadBytes, len(message))]
		body := fmt.Appendf(nil, "%s:%d:%d:%s", id, index, count, base64.RawStdEncoding.AppendEncode(nil, payload))
		if _, err := fmt.Fprintf(w, "%s%s:%08x@\n", frameStart, body, crc32.ChecksumIEEE(body)); err != nil {
			return err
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
		frame, _, _ := bytes.Cut(piece, []byte("@"))
		if message := a.add(frame); message != nil {
			deliver(message)
		}
	}
	return len(pieces) > 1
}

func (a *assembler) add(frame []byte) []byte {
	fields := bytes.Split(frame, []byte(":"))
	if len(fields) != 5 {
		return nil
	}
	checksum, err := strconv.ParseUint(string(fields[4]), 16, 32)
	if err != nil || uint32(checksum) != crc32.ChecksumIEEE(frame[:len(frame)-len(fields[4])-1]) {
		return nil
	}
	index, _ := strconv.Atoi(string(fields[1])) // the checksum vouches for the fields
	count, _ := strconv.Atoi(string(fields[2]))
	payload, _ := base64.RawStdEncoding.AppendDecode(nil, fields[3])
	m := a.pending[string(fields[0])]
	if m == nil && 0 < count && count <= maxFrames {
		if a.pending == nil {
			a.pending = map[string]*partialMessage{}
		}
		m = &partialMessage{make([][]byte, count), count}
		a.pending[string(fields[0])] = m
	}
	if m == nil || index < 0 || index >= len(m.payloads) || m.payloads[index] != nil {
		return nil
	}
	m.payloads[index] = payload
	if m.missing--; m.missing > 0 {
		return nil
	}
	message := bytes.Join(m.payloads, nil)
	m.payloads = nil
	return message
}
