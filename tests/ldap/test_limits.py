"""A server that would send without end is given up on, under caps on memory and time."""

import configs
from harness.limits import assert_refused
from listener import element, elements, message, receive, replies, result

SEARCH_DONE = 0x65
PAGING = b"1.2.840.113556.1.4.319"


def test_a_reply_one_byte_too_long(server, listen):
    url = listen(replies(b"\x30\x84" + ((512 << 20) + 1).to_bytes(4))).url
    configs.write(url, **configs.ANONYMOUS)
    assert_refused(["sync"], url, "512 MiB", "the server's log")


def test_empty_pages_without_end(server, listen):
    def serve(client):
        while request := receive(client):
            [(_, body)] = elements(request)
            (_, number), *_ = elements(body)
            more = element(0x30, element(0x02, b"\0"), element(0x04, number))
            control = element(0xA0, element(0x30, element(0x04, PAGING), element(0x04, more)))
            client.sendall(message(int.from_bytes(number), result(SEARCH_DONE), control))

    url = listen(serve).url
    configs.write(url, **configs.ANONYMOUS)
    assert_refused(["sync"], url, "empty pages", "see its log")
