// The addresses that the guard refuses, under the names that the Manifest TypeScript packages give them.
// `isBlocked` must answer at once, and the module loads asynchronously. A test holds this table to the module's own.
import { BlockList, isIP } from "node:net";

import { invalid } from "../errors.js";

export interface BlockedRange {
  readonly range: string;
  /** The documents that set it aside. */
  readonly rfc: string;
}

type Row = readonly [range: string, rfc: string, subnets: string];

const IPV4: Row[] = [
  ["unspecified", "RFC 1122", "0.0.0.0/8"],
  ["private", "RFC 1918", "10.0.0.0/8 172.16.0.0/12 192.168.0.0/16"],
  ["loopback", "RFC 1122", "127.0.0.0/8"],
  ["linkLocal", "RFC 3927", "169.254.0.0/16"],
  ["carrierGradeNat", "RFC 6598", "100.64.0.0/10"],
  ["broadcast", "RFC 919", "255.255.255.255/32"],
  ["multicast", "RFC 5771", "224.0.0.0/4"],
  [
    "reserved",
    "RFC 6890",
    "192.0.0.0/24 192.0.2.0/24 192.31.196.0/24 192.52.193.0/24 192.88.99.0/24 192.175.48.0/24 198.18.0.0/15 " +
      "198.51.100.0/24 203.0.113.0/24 240.0.0.0/4",
  ],
];

const IPV6: Row[] = [
  ["unspecified", "RFC 4291", "::/128"],
  ["loopback", "RFC 4291", "::1/128"],
  ["linkLocal", "RFC 4291", "fe80::/10"],
  ["uniqueLocal", "RFC 4193", "fc00::/7"],
  ["multicast", "RFC 4291", "ff00::/8"],
  // The first three are all that lies outside 2000::/3.
  ["reserved", "RFC 6890", "::/3 4000::/2 8000::/1 2001::/23 2001:db8::/32 2002::/16 2620:4f:8000::/48 3fff::/20"],
];

const named = ([range, rfc]: Row): BlockedRange => ({ range, rfc });

export const BLOCKED_RANGES_IPV4: readonly BlockedRange[] = IPV4.map(named);
export const BLOCKED_RANGES_IPV6: readonly BlockedRange[] = IPV6.map(named);

/** The range that keeps an IP address off the public internet, or `null`. An IPv4 address mapped into IPv6 is itself. */
export function isBlocked(address: string): { range: string; rfc: string } | null {
  if (isIP(address) === 0) throw invalid("that is not an IP address");
  const isIpv4 = isIP(address) === 4 || isWithin(address, "::ffff:0:0/96");
  const row = (isIpv4 ? IPV4 : IPV6).find(([, , subnets]) => isWithin(address, subnets));
  return row ? named(row) : null;
}

function isWithin(address: string, subnets: string): boolean {
  const family = (text: string) => (text.includes(":") ? "ipv6" : "ipv4");
  const list = new BlockList();
  for (const [first = "", bits] of subnets.split(" ").map((subnet) => subnet.split("/"))) {
    list.addSubnet(first, Number(bits), family(first));
  }
  return list.check(address.replace(/%.*/, ""), family(address));
}
