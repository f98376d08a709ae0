package org.apache.pinot.server.predownload;

import org.apache.pinot.spi.env.CommonsConfigurationUtils;

/** Runs Pinot's own predownload, which has no command. It is in that package to choose where the markers go. */
public final class Predownload {
  private Predownload() {}

  /** The arguments are a server's properties, and a folder for the markers. */
  public static void main(String[] arguments) throws Exception {
    PredownloadStatusRecorder.setStatusRecordFolder(arguments[1]);
    new PredownloadScheduler(CommonsConfigurationUtils.fromPath(arguments[0])).start();
  }
}
