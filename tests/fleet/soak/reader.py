"""A program that asks libc until it is stopped, and prints a line of JSON for each question and
answer. A line is repeated only after some answer has changed.

    reader.py USER...

It asks about those users, and about the users and groups that it has lately seen listed.
"""

import grp
import json
import os
import pwd
import sys
import time

REMEMBERED = 80


def user(entry):
    return [entry.pw_name, *entry[2:]]


def group(entry):
    return [entry.gr_name, entry.gr_gid, entry.gr_mem]


# The machine's own accounts have the password `x`.
CALLS = {
    "pwnam": lambda name: user(pwd.getpwnam(name)),
    "pwuid": lambda uid: user(pwd.getpwuid(uid)),
    "grnam": lambda name: group(grp.getgrnam(name)),
    "grgid": lambda gid: group(grp.getgrgid(gid)),
    "groups": lambda name: sorted(set(os.getgrouplist(name, 0)) - {0}),
    "pwent": lambda _: [user(it) for it in pwd.getpwall() if it.pw_passwd != "x"],
    "grent": lambda _: [group(it) for it in grp.getgrall() if it.gr_passwd != "x"],
}


class Reader:
    def __init__(self):
        self._last, self._printed = {}, set()

    def ask(self, *question):
        call, key = question
        try:
            answer = CALLS[call](key)
        except KeyError:
            answer = None
        if self._last.get(question) != answer:
            self._printed.clear()
        if question not in self._printed:
            print(json.dumps([call, key, answer]), flush=True)
        self._printed.add(question)
        self._last[question] = answer
        return answer


def main(names):
    reader, lately = Reader(), {}
    while True:
        for name, uid, *_ in reader.ask("pwent", None):
            lately[name] = [("pwnam", name), ("pwuid", uid), ("groups", name)]
        for name, gid, _ in reader.ask("grent", None):
            lately[name] = [("grnam", name), ("grgid", gid)]
        lately = dict([*lately.items()][-REMEMBERED:])
        for questions in lately.values():
            for question in questions:
                reader.ask(*question)
        for name in names:
            reader.ask("pwnam", name)
        # Readers that never rest would leave the servers little of two cores.
        time.sleep(0.005)


if __name__ == "__main__":
    main(sys.argv[1:])
